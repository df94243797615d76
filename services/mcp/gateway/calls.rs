//! What a call does: pass through, join the draft that answers it, or propose a new one.

use std::time::{Duration, Instant};

use axum::http::StatusCode;
use chrono::Utc;
use rmcp::{
    RoleServer,
    model::{CallToolResponse, CreateTaskResult},
    service::RequestContext,
};
use serde::Deserialize;

use super::{GatedServer, answers, tasks};
use crate::{
    config::Gateway,
    contract::{Until, read_object},
    domain::{Draft, Field, FieldError, JsonObject, KeyName, Outcome, json, limits, tool_call},
    ledger::schemas,
    mcp::{proposing::field, transport},
    server::Wait,
    store::keys,
    support::http::Problem,
    upstream::Fault,
};

pub(super) const NO_SUCH_TOOL: &str = "no_such_tool";
type Context = RequestContext<RoleServer>;

pub(super) struct Answer {
    pub response: CallToolResponse,
    /// How the call ended, for the metrics.
    pub label: &'static str,
}

impl Answer {
    fn of(draft: &Draft, notes: Vec<String>) -> Self {
        Self { response: answers::of(draft, notes).into(), label: draft.status.as_str() }
    }
}

pub(super) fn no_such_tool(tool: &str) -> Problem {
    Problem::new(StatusCode::NOT_FOUND, NO_SUCH_TOOL, Gateway::no_such_tool(tool))
}

fn bad_arguments(cause: String) -> FieldError {
    FieldError::new(Field::Arguments, cause)
}

impl GatedServer {
    pub(super) async fn pass_through(&self, tool: &str, context: &Context) -> Result<Answer, Problem> {
        let arguments = json::exact_object(transport::arguments(context)).map_err(bad_arguments)?;
        let (catalog, upstream) = (&self.catalog, &self.catalog.upstream);
        let _turn = catalog.turn()?;
        let call = async {
            let listing = upstream.list_for(tool).await.map_err(Fault::Unavailable)?;
            // A server may take other spellings of a name, which `hide` would miss.
            match listing.tool(tool) {
                Some(_) => upstream.call(&listing, tool, arguments).await.map(Some),
                None => Ok(None),
            }
        };
        match context.ct.run_until_cancelled(call).await {
            Some(Ok(Some(result))) => Ok(Answer { response: result.into(), label: "passed" }),
            Some(Ok(None)) => Err(no_such_tool(tool)),
            Some(Err(Fault::Unavailable(cause))) => {
                Err(catalog.fault(&cause, "Nothing was run; try again later"))
            }
            Some(Err(Fault::Refused(cause))) => Err(catalog.fault(&cause, "Nothing was run")),
            Some(Err(Fault::Unknown(cause))) => Err(catalog.fault(&cause, "The tool may have run")),
            None => Err(Problem::new(StatusCode::REQUEST_TIMEOUT, "cancelled", "the client stopped waiting")),
        }
    }

    pub(super) async fn gate(&self, tool: &str, context: &Context) -> Result<Answer, Problem> {
        let started = Instant::now();
        let arguments = JsonObject::read(transport::arguments(context)).map_err(bad_arguments)?;
        let entity = tool_call::entity(tool, &arguments);
        let draft = match self.answering(&entity).await? {
            Some(draft) if Until::Finished.is_met_by(draft.status) => {
                return Ok(Answer::of(&draft, Vec::from_iter(answers::repeat_note(&draft, self.policy()))));
            }
            Some(draft) => draft,
            None => self.propose(tool, &arguments, &entity).await?,
        };
        if context.client_capabilities().is_some_and(|client| client.supports_tasks()) {
            let response = CallToolResponse::Task(CreateTaskResult::new(tasks::detailed(&draft).task));
            return Ok(Answer { response, label: "task" });
        }
        self.hold(&draft, self.settings().hold().saturating_sub(started.elapsed()), context).await
    }

    pub(super) async fn get_decision(&self, context: &Context) -> Result<Answer, Problem> {
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields)]
        struct Input {
            draft: String,
        }
        let input: Input = read_object(transport::arguments(context))?;
        self.hold(&self.draft(&input.draft).await?, self.settings().hold(), context).await
    }

    /// Stops a call that has not run yet.
    pub(super) async fn withdraw(&self, id: &str) -> Result<(), Problem> {
        let draft = self.draft(id).await?;
        // A withdrawal is for the key, and the key of a finished draft may have a later one.
        if !Until::Finished.is_met_by(draft.status) {
            let fields =
                [field("kind", &draft.kind), field("entity", &draft.entity), field("withdraw", &true)];
            self.agent.propose(fields.into()).await?;
        }
        Ok(())
    }

    /// Finds one of the agent's own calls through this gateway.
    pub(super) async fn draft(&self, id: &str) -> Result<Draft, Problem> {
        let unknown = || Problem::not_found(format!("you have no call with the id {}", limits::quote(id)));
        let draft = self.agent.draft(id.parse().map_err(|_| unknown())?).await?;
        if draft.kind == self.name() { Ok(draft) } else { Err(unknown()) }
    }

    /// Finds the draft that this call joins. That needs no server, so a result outlasts an outage.
    async fn answering(&self, entity: &str) -> Result<Option<Draft>, Problem> {
        let key = KeyName {
            namespace: self.agent.source.clone(),
            scope: String::new(),
            entity: entity.to_owned(),
            kind: self.name().to_owned(),
        };
        let mut found = keys::load(&mut *self.agent.mcp.store.db().await?, &[key.digest()]).await?;
        Ok(found.pop().and_then(|mut key| key.drafts.pop()).filter(|draft| self.is_answered_by(draft)))
    }

    fn is_answered_by(&self, draft: &Draft) -> bool {
        self.agent.owns(draft) && tool_call::is_answered_by(draft, self.policy(), Utc::now())
    }

    async fn propose(&self, tool: &str, arguments: &JsonObject, entity: &str) -> Result<Draft, Problem> {
        let listing = self.catalog.refresh().await?;
        let listed = listing.tool(tool).ok_or_else(|| no_such_tool(tool))?;
        if let Some(schema) = schemas::of_tool(&json::to_string(&listed.input_schema)) {
            schema.check(arguments)?;
        }
        let fields = [
            field("kind", &self.name()),
            field("entity", &entity),
            field("subject", &tool),
            field("arguments", arguments),
        ];
        let proposed = self.agent.propose(fields.into()).await?;
        // A racing call may have opened the draft, which may even have ended by now.
        let is_ours = |draft: &Draft| proposed.outcome != Outcome::Skipped || self.is_answered_by(draft);
        proposed.draft.clone().filter(is_ours).ok_or_else(|| {
            let detail =
                format!("the call was not queued: {}", proposed.reason.as_deref().unwrap_or_default());
            Problem::new(StatusCode::CONFLICT, "skipped", detail)
        })
    }

    async fn hold(&self, draft: &Draft, longest: Duration, context: &Context) -> Result<Answer, Problem> {
        let wait = Wait { draft: draft.id, until: Until::Finished, longest, revision: None };
        Ok(Answer::of(&self.agent.hold(context, wait).await?, Vec::new()))
    }
}
