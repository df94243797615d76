//! The HTTP routes, as the OpenAPI document lists them.

use serde_json::{Value, json};

use super::Components;
use crate::{
    contract::*,
    domain::{CloudEvent, Draft, EventData, Verb},
};

#[derive(Default)]
pub(super) struct Route {
    pub method: &'static str,
    pub path: String,
    pub id: String,
    pub summary: &'static str,
    /// An object whose properties are the query parameters.
    pub query: Value,
    pub body: Value,
    pub answer: Value,
    /// Besides those of a missing token and an outage.
    pub problems: &'static [u16],
    pub is_open: bool,
    pub takes_idempotency_key: bool,
    pub is_command: bool,
}

impl Route {
    fn new(method: &'static str, path: &str, id: &str, summary: &'static str, answer: Value) -> Self {
        Self {
            method,
            path: path.into(),
            id: id.into(),
            summary,
            answer,
            problems: &[403, 404, 422],
            ..Self::default()
        }
    }

    fn with_query(self, query: Value) -> Self {
        Self { query, ..self }
    }

    fn with_body(self, body: Value) -> Self {
        Self { body, problems: &[400, 403, 404, 408, 413, 422], ..self }
    }

    fn command(self) -> Self {
        Self {
            problems: &[400, 403, 404, 408, 409, 413, 422],
            takes_idempotency_key: true,
            is_command: true,
            ..self
        }
    }

    fn open(self) -> Self {
        Self { is_open: true, problems: &[], ..self }
    }
}

pub(super) fn routes(types: &mut Components) -> Vec<Route> {
    let mut tickets = types.inline::<Items<Ticket>>();
    tickets["properties"]["items"]["maxItems"] = json!(ROWS_PER_REQUEST);
    let mut routes = vec![
        Route {
            takes_idempotency_key: true,
            ..Route::new(
                "post",
                "/v1/intake/{source}",
                "intake",
                "Hand in one message; a source with a provider or rules takes any body",
                types.output::<Accepted>(),
            )
            .with_body(types.proposals())
        },
        Route::new(
            "post",
            "/v1/intake/{source}/rows",
            "intakeRows",
            "Hand in up to 1,000 rows, each as a message of its own",
            types.output::<Items<Ticket>>(),
        )
        .with_body(json!({"type": "array", "items": {}, "maxItems": ROWS_PER_REQUEST})),
        Route::new(
            "get",
            "/v1/receipts/{receipt}",
            "getReceipt",
            "The outcomes of a message; 404 until it is projected",
            types.output::<Receipt>(),
        )
        .with_query(types.inline::<WaitQuery>()),
        Route::new(
            "post",
            "/v1/tickets",
            "redeemTickets",
            "The outcomes of rows; null for each that is not yet projected",
            types.output::<Items<Option<Receipt>>>(),
        )
        .with_query(types.inline::<WaitQuery>())
        .with_body(tickets),
        Route::new(
            "get",
            "/v1/drafts",
            "listDrafts",
            "List drafts, newest first",
            types.output::<Page<Draft>>(),
        )
        .with_query(types.inline::<DraftQuery>()),
        Route::new("get", "/v1/drafts/{id}", "getDraft", "One draft", types.output::<DraftWithWarnings>()),
        Route::new(
            "get",
            "/v1/drafts/{id}/events",
            "getDraftEvents",
            "A draft's history, oldest first",
            types.output::<Items<CloudEvent<EventData>>>(),
        ),
        Route::new(
            "get",
            "/v1/commands/{command}",
            "getCommand",
            "A command's result; 404 until it is decided",
            types.output::<CommandResult>(),
        )
        .with_query(types.inline::<WaitQuery>()),
        Route::new(
            "get",
            "/v1/outcomes",
            "listOutcomes",
            "List what became of items, newest first",
            types.output::<Page<OutcomeRecord>>(),
        )
        .with_query(types.inline::<OutcomeQuery>()),
        Route::new(
            "post",
            "/v1/replays",
            "replay",
            "Hand in up to 200 invalid or ignored messages again",
            types.output::<Replayed>(),
        )
        .with_body(types.inline::<ReplayRequest>()),
        Route::new(
            "get",
            "/v1/polls",
            "listPolls",
            "Each poll's last good run and last error",
            types.output::<Items<PollState>>(),
        ),
        Route::new(
            "post",
            "/v1/keys/{key}/reset",
            "reset",
            "Clear a key's mark",
            types.output::<CommandResult>(),
        )
        .command(),
        Route::new(
            "post",
            "/v1/pause",
            "pause",
            "Stop approvals and deliveries",
            types.output::<CommandResult>(),
        )
        .with_body(types.inline::<PauseRequest>())
        .command(),
        Route::new("post", "/v1/resume", "resume", "Lift a pause", types.output::<CommandResult>())
            .with_body(types.inline::<PauseRequest>())
            .command(),
        Route::new(
            "get",
            "/v1/guards",
            "getGuards",
            "Pauses, budget use and model use",
            types.output::<Guards>(),
        ),
        Route::new(
            "get",
            "/v1/held",
            "listHeld",
            "Approved drafts that wait for an admin after a loss of data",
            types.output::<Page<HeldSend>>(),
        )
        .with_query(types.inline::<HeldQuery>()),
        Route::new(
            "post",
            "/v1/drafts/{id}/release",
            "release",
            "Let a held send go",
            types.output::<Draft>(),
        )
        .command(),
        Route::new(
            "get",
            "/v1/status",
            "getStatus",
            "Backlog, pending drafts, polls, failures and pauses",
            types.output::<SystemStatus>(),
        ),
        Route::new("get", "/healthz", "health", "The process is running", types.output::<Health>()).open(),
        Route::new(
            "get",
            "/readyz",
            "readiness",
            "The process can do its work; 503 if not",
            types.output::<Health>(),
        )
        .open(),
        Route::new("get", "/openapi.json", "openapi", "This document", json!({"type": "object"})).open(),
    ];
    routes.extend(Verb::public().map(|verb| {
        Route::new(
            "post",
            &format!("/v1/drafts/{{id}}/{verb}"),
            verb.as_str(),
            verb.spec().summary,
            types.output::<Draft>(),
        )
        .with_body(types.command(verb, false))
        .command()
    }));
    routes
}
