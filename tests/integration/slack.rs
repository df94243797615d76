//! Cards and clicks, against a stand-in that holds Slack's documented limits and errors.

use std::{
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use reqwest::Method;

use crate::{providers::sha256, support::*};

#[derive(Default)]
struct Workspace {
    /// Each message as it now stands. Its `ts` is its place here.
    messages: Vec<Value>,
    updates: Vec<Instant>,
    last_post: Option<Instant>,
    whispers: Vec<String>,
    /// What broke a limit.
    refusals: Vec<&'static str>,
    /// Answers the next call with 429.
    is_busy: bool,
    blocked_until: Option<Instant>,
}

impl Workspace {
    fn answer(&mut self, call: &Call) -> Reply {
        let mut message = call.json();
        if call.path == "/respond" {
            self.whispers.push(text(&message["text"]).to_owned());
            return Reply::status(200);
        }
        let is_post = call.path == "/chat.postMessage";
        let is_too_soon = self.blocked_until > Some(call.at)
            || (is_post && self.last_post.is_some_and(|last| call.at - last < Duration::from_secs(1)))
            || self.updates.iter().filter(|at| call.at - **at < Duration::from_secs(60)).count() >= 50;
        self.refusals.extend((self.blocked_until > Some(call.at)).then_some("ignored Retry-After"));
        if std::mem::take(&mut self.is_busy) || is_too_soon {
            self.blocked_until = Some(call.at + Duration::from_secs(2));
            return Reply::status(429).with_header("retry-after", 2);
        }
        if let Some(error) = error_in(call, &message) {
            self.refusals.push(error);
            return Reply::json(json!({"ok": false, "error": error}));
        }
        if is_post {
            self.last_post = Some(call.at);
            message["ts"] = json!(self.messages.len().to_string());
            self.messages.push(message.clone());
        } else {
            self.updates.push(call.at);
            self.messages[text(&message["ts"]).parse::<usize>().unwrap()] = message.clone();
        }
        Reply::json(json!({"ok": true, "channel": message["channel"], "ts": message["ts"]}))
    }
}

fn error_in(call: &Call, message: &Value) -> Option<&'static str> {
    let length = |text: &Value| text.as_str().unwrap_or_default().encode_utf16().count();
    let blocks = message["blocks"].as_array().cloned().unwrap_or_default();
    let is_invalid = |block: &Value| match text(&block["type"]) {
        "section" => !(1..=3000).contains(&length(&block["text"]["text"])),
        "header" => !(1..=150).contains(&length(&block["text"]["text"])),
        "actions" => each(&block["elements"], "value").into_iter().any(|value| length(value) > 2000),
        _ => false,
    };
    let checks = [
        (
            call.header("authorization") != "Bearer xoxb-test"
                || !call.header("content-type").starts_with("application/json"),
            "not_authed",
        ),
        (message["channel"] != "C0123", "channel_not_found"),
        (blocks.len() > 50 || blocks.iter().any(is_invalid), "invalid_blocks"),
        (message["blocks"].to_string().chars().count() > 13_000, "msg_blocks_too_long"),
        (length(&message["text"]) > 3900, "msg_too_long"),
    ];
    checks.into_iter().find_map(|(is_broken, error)| is_broken.then_some(error))
}

pub struct Slack {
    workspace: Arc<Mutex<Workspace>>,
    url: String,
    pub system: System,
}

impl Slack {
    pub async fn start(config: &str) -> Self {
        let workspace = Arc::new(Mutex::new(Workspace::default()));
        let shared = workspace.clone();
        let url = StandIn::start(move |call, _| shared.lock().unwrap().answer(call)).await.url;
        let system = System::start(&format!(
            "public_url = 'https://drafts.example.com'\n[slack]\nbot_token = 'xoxb-test'\nsigning_secret = 'signing'\napi_url = '{url}'
             [defaults]\nnotify = {{ slack = 'C0123' }}\n[users.billing]\nrole = 'reviewer'\nslack_id = 'U1'\n[users.auditor]\nrole = 'viewer'\nslack_id = 'U2'\n{config}"
        ))
        .await;
        Self { workspace, url, system }
    }

    fn look<T>(&self, at: impl FnOnce(&mut Workspace) -> T) -> T {
        at(&mut self.workspace.lock().unwrap())
    }

    pub fn posts(&self) -> usize {
        self.look(|workspace| workspace.messages.len())
    }

    pub async fn message_with(&self, part: &str) -> Value {
        eventually(&format!("a message holds {part:?}"), async || {
            self.look(|workspace| {
                workspace.messages.iter().find(|message| message.to_string().contains(part)).cloned()
            })
        })
        .await
    }

    pub async fn click(&self, user: &str, button: &Value, key: &str, age: i64) -> Answer {
        let payload = json!({"type": "block_actions", "user": {"id": user}, "trigger_id": uuid::Uuid::new_v4(), "response_url": format!("{}/respond", self.url), "actions": [button]});
        let body = url::form_urlencoded::Serializer::new(String::new())
            .append_pair("payload", &payload.to_string())
            .finish();
        let timestamp = chrono::Utc::now().timestamp() - age;
        let signature = format!("v0={}", hex::encode(sha256(key, &format!("v0:{timestamp}:{body}"))));
        let request = self.system.request(Method::POST, "", "/v1/slack/interactions");
        Answer::to(
            request
                .header("X-Slack-Signature", signature)
                .header("X-Slack-Request-Timestamp", timestamp)
                .body(body),
        )
        .await
    }
}

fn blocks<'a>(card: &'a Value, block_type: &str) -> Vec<&'a Value> {
    card["blocks"].as_array().unwrap().iter().filter(|block| block["type"] == block_type).collect()
}

pub fn buttons(card: &Value) -> Vec<Value> {
    blocks(card, "actions").iter().flat_map(|block| block["elements"].as_array().unwrap().clone()).collect()
}

#[tokio::test]
async fn a_draft_revised_twenty_times_is_one_post_that_ends_on_its_final_state() {
    let slack = Slack::start("").await;
    let id = slack.system.create(proposal("a", 1, "text 1")).await;
    slack.message_with("text 1").await;
    slack.look(|workspace| workspace.is_busy = true);
    for version in 2..=21 {
        let payload = proposal("a", version, &format!("text {version}")).to_string();
        slack.system.publish("crm", payload.clone()).await;
        slack.system.publish("crm", payload).await;
    }
    assert_eq!(buttons(&slack.message_with("text 21").await)[0]["value"], format!("{id}:21"));
    slack.system.approve(&id, 21).await.ok();
    let card = slack.message_with("approved, decided by support").await;
    assert!(buttons(&card).is_empty() && card.to_string().contains("text 21"));
    slack.look(|workspace| {
        assert_eq!((workspace.messages.len(), &workspace.refusals[..]), (1, &[][..]));
        assert!(workspace.updates.len() < 10, "{} updates", workspace.updates.len());
    });
}

#[tokio::test]
async fn a_card_says_when_its_send_is_due_and_can_cancel_it() {
    let slack = Slack::start(
        "[kinds.reply]\nundo_for = '1h'\nsend_window.zone = 'Asia/Tokyo'\ndestination.claimed_by = 'crm'",
    )
    .await;
    let id = slack.system.create(proposal("a", 1, "text")).await;
    let card =
        slack.message_with("undone for 1h. It leaves only mon-sun, 00:00 to 24:00 in Asia/Tokyo.").await;
    slack.click("U1", &buttons(&card)[0], "signing", 0).await.ok();
    let card = slack.message_with("Due to leave").await;
    assert_contains(&card, " JST.");
    slack.click("U1", &buttons(&card)[0], "signing", 0).await.ok();
    slack.system.draft_in_status(&id, "cancelled").await;
}

#[tokio::test]
async fn a_click_is_one_vote_and_the_card_says_who_is_still_needed() {
    let slack =
        Slack::start("[users.ann]\nrole = 'reviewer'\ntoken = 'ann'\nslack_id = 'U3'\n[[kinds.reply.approval]]\nneeded = 2")
            .await;
    let id = slack.system.create(proposal("a", 1, "text")).await;
    let approve = buttons(&slack.message_with("It needs 2 approvals.").await).remove(0);
    slack.click("U3", &approve, "signing", 0).await.ok();
    let whisper =
        eventually("the voter is told", async || slack.look(|workspace| workspace.whispers.pop())).await;
    assert_contains(whisper, "the draft is still pending");
    let card = slack.message_with("Approved so far by ann.").await;
    assert_contains(&card, "Who can approve: billing, operator, support.");
    let again = slack.system.post("ann", &format!("/v1/drafts/{id}/approve"), &json!({"revision": 1})).await;
    assert_eq!(again.problem(409, "already_approved")["draft"]["approvals"][0]["via"], "slack");
    slack.click("U1", &buttons(&card)[0], "signing", 0).await.ok();
    slack.message_with("with the approvals of ann, billing").await;
}

#[tokio::test]
async fn a_card_takes_and_gives_back_and_shows_the_latest_note() {
    let slack = Slack::start("").await;
    let id = slack.system.create(proposal("a", 1, "text")).await;
    let take = buttons(&slack.message_with("Take").await).remove(2);
    slack.click("U1", &take, "signing", 0).await.ok();
    slack.system.decide("note", &id, json!({"note": "ask <!here>"})).await.ok();
    let card = slack.message_with("Note from support: ask <!here>").await;
    assert_contains(&card, "Taken by billing");
    slack.click("U1", &buttons(&card)[3], "signing", 0).await.ok();
    slack.system.draft_once(&id, "it is given back", |draft| draft["taken_by"].is_null()).await;
}

#[tokio::test]
async fn only_a_reviewers_signed_click_on_the_current_card_decides() {
    let slack = Slack::start("").await;
    let id = slack.system.create(proposal("a", 1, "old")).await;
    let old = buttons(&slack.message_with("old").await).remove(0);
    slack.system.propose(proposal("a", 2, "newer")).await;
    let current = buttons(&slack.message_with("newer").await).remove(0);
    slack.click("U1", &current, "wrong", 0).await.problem(401, "unauthorized");
    slack.click("U1", &current, "signing", 400).await.problem(401, "unauthorized");
    for (user, button, why) in [
        ("U9", &current, "not a Draftgate reviewer"),
        ("U2", &current, "is a viewer"),
        ("U1", &old, "has been revised"),
    ] {
        slack.click(user, button, "signing", 0).await.ok();
        assert_contains(
            eventually("the person is told", async || slack.look(|workspace| workspace.whispers.pop())).await,
            why,
        );
    }
    assert!(slack.system.sends().await.is_empty());
    slack.click("U1", &current, "signing", 0).await.ok();
    assert_eq!(slack.system.draft_in_status(&id, "approved").await["decided_by"], "billing");
}

#[tokio::test]
async fn a_click_decides_only_within_the_persons_scopes() {
    let slack = Slack::start(
        "[groups.eu]\nrole = 'reviewer'\nscopes = ['eu']\n[users.ana]\ngroups = ['eu']\nslack_id = 'U3'",
    )
    .await;
    let mut ids = Vec::new();
    for scope in ["us", "eu"] {
        let body = format!("for {scope}");
        ids.push(slack.system.create(with(proposal("a", 1, &body), json!({"scope": scope}))).await);
        slack.click("U3", &buttons(&slack.message_with(&body).await)[0], "signing", 0).await.ok();
    }
    let whisper = eventually("she is told", async || slack.look(|workspace| workspace.whispers.pop())).await;
    assert_eq!(whisper, "Nothing was changed: no such draft.");
    assert_eq!(slack.system.draft_in_status(&ids[1], "approved").await["decided_by"], "ana");
    assert_eq!(slack.system.draft(&ids[0]).await["status"], "pending");
}

#[tokio::test]
async fn a_card_shows_all_that_goes_out_or_has_no_approve_button() {
    let slack = Slack::start("[defaults.destination]\nwebhook = 'http://127.0.0.1:9'\nbody = { text = '{{ body }}', tag = '{{ context.tag }}' }").await;
    let long = format!("<!channel> *hi* {}", "word 😀 ".repeat(900));
    let fields = json!({"to": "<@U1>", "subject": "<!here>", "context": {"tag": "goes", "note": "stays"}});
    slack
        .system
        .propose(json!([
            with(proposal(&"<!everyone>".repeat(30), 1, &long), fields),
            proposal("huge", 1, &"long ".repeat(9000))
        ]))
        .await;

    let card = slack.message_with("<!channel>").await;
    let sections = blocks(&card, "section");
    assert!(
        sections.len() > 3
            && sections
                .iter()
                .all(|section| section["expand"] == true && section["text"]["type"] == "plain_text")
    );
    assert_eq!(sections[0]["text"]["text"], "To: <@U1>\nSubject: <!here>\nAlso sent, tag: goes");
    assert_eq!(sections[1..].iter().map(|section| text(&section["text"]["text"])).collect::<String>(), long);
    assert!(!text(&card["text"]).contains('<') && buttons(&card).len() == 3);

    let card = slack.message_with("only in the inbox").await;
    assert_eq!(each(&json!(buttons(&card)), "action_id"), ["reject", "take"]);
    assert_contains(card, "https://drafts.example.com/?draft=");
    slack.look(|workspace| assert_eq!(workspace.refusals, [""; 0]));
}

#[tokio::test]
async fn a_card_waits_for_its_body_is_reminded_once_and_reports_its_failure() {
    let chat = StandIn::start(|_, _| Reply::status(200)).await;
    let slack = Slack::start(&format!(
        "[kinds.reply]\nwriter = 'external'\nexpires_after = '1h'\nnotify = {{ slack = 'C0123', remind_before = '59m 56s' }}
         [kinds.lost]\nnotify = {{ slack = 'C404' }}\n[kinds.other]\nnotify = {{ webhook = '{}' }}",
        chat.url
    ))
    .await;
    let system = &slack.system;
    let unwritten = system.create(json!({"entity": "a", "kind": "reply", "version": 1})).await;
    let (lost, other) =
        (system.create(of_kind("lost", "a")).await, system.create(of_kind("other", "@everyone")).await);
    until("the failure is in the history", async || {
        system.history(&lost).await.to_string().contains("channel_not_found")
    })
    .await;
    assert_eq!(
        chat.at_least(1).await[0].json()["text"],
        format!("A draft of kind other waits for review: https://drafts.example.com/?draft={other}")
    );
    slack.look(|workspace| assert!(workspace.messages.is_empty()));

    system.decide("write", &unwritten, json!({"revision": 1, "body": "written"})).await.ok();
    assert_eq!(slack.message_with("still waiting").await["thread_ts"], "0");
    for (id, revision) in [(&unwritten, 2), (&other, 1)] {
        system.decide("edit", id, json!({"revision": revision, "body": "edited"})).await.ok();
    }
    until("no task is left", async || system.count("tasks").await == 0).await;
    assert_eq!((slack.look(|workspace| workspace.messages.len()), chat.calls().len()), (2, 1));
}

#[tokio::test]
async fn a_card_warns_of_an_undeliverable_draft_and_of_an_earlier_send_while_there_is_one() {
    let receiver = StandIn::start(|_, _| Reply::status(503).with_header("retry-after", 3600)).await;
    let destination = format!("webhook = '{}'\npath = '/{{{{ context.ticket }}}}'", receiver.url);
    let slack = Slack::start(&format!("[kinds.reply.destination]\n{destination}")).await;
    let old = slack.system.release(with(proposal("a", 1, "old"), json!({"context": {"ticket": 7}}))).await;
    slack.system.create(proposal("a", 2, "new")).await;
    assert_contains(slack.message_with("`context.ticket` is missing").await, "An earlier send");
    slack.system.decide("cancel", &old, json!({})).await.ok();
    until("the warning has gone", async || {
        !slack.message_with("is missing").await.to_string().contains("An earlier send")
    })
    .await;
}

#[tokio::test]
async fn a_card_shows_arguments_whole_or_cannot_approve_them() {
    let slack = Slack::start("").await;
    let id = slack.system.create_action("a", r#"{"amount": 12.50, "note": "a\u202eb"}"#).await;
    let card = slack.message_with("12.50").await;
    assert_eq!(
        blocks(&card, "section")[0]["text"]["text"],
        "Arguments: {\n  \"amount\": 12.50,\n  \"note\": \"a‹U+202E›b\"\n}"
    );
    let approve = buttons(&card).remove(0);
    let of_earlier_release = with(approve.clone(), json!({"value": format!("{id}:1")}));
    slack.click("U1", &of_earlier_release, "signing", 0).await.ok();
    until("the click is refused", async || {
        slack.look(|workspace| workspace.whispers.concat().contains("`arguments`"))
    })
    .await;
    slack.click("U1", &approve, "signing", 0).await.ok();
    slack.system.draft_in_status(&id, "approved").await;

    slack.system.create_action("b", &json!({"text": "long ".repeat(3000)}).to_string()).await;
    assert_eq!(each(&json!(buttons(&slack.message_with("too long").await)), "action_id"), ["reject", "take"]);
}

#[tokio::test]
async fn a_card_shows_a_bcc_and_links_to_each_attachment() {
    let slack = Slack::start("").await;
    let file = slack.system.upload(CRM, "<!here>.pdf", "bytes").await;
    let fields = json!({"bcc": "b@example.org", "attachments": [file]});
    let id = slack.system.create(with(proposal("a", 1, "text"), fields)).await;
    let card = slack.message_with("Bcc: b@example.org").await;
    let [name, link] = [0, 1].map(|index| &blocks(&card, "context")[0]["elements"][index]);
    assert_eq!([&name["type"], &name["text"]], ["plain_text", "Attached: <!here>.pdf (5 bytes)"]);
    let url = format!("https://drafts.example.com/drafts/{id}/attachments/{}", text(&file["sha256"]));
    assert_eq!(link["text"], format!("<{url}|Open>"));
    slack.click("U1", &buttons(&card)[0], "signing", 0).await;
    slack.system.draft_in_status(&id, "approved").await;
}

#[tokio::test]
async fn a_card_shows_the_conversation_or_cannot_approve() {
    let slack = Slack::start("[kinds.reply]\nkeep_history = true").await;
    let comment =
        |version, text: &str| with(proposal("a", version, "Sorry."), json!({"context": {"text": text}}));
    slack.system.create(comment(2, "Thanks")).await;
    slack.system.propose(comment(1, "Refund\nMessage 2 of 2")).await;
    let card = slack.message_with("Refund").await;
    assert_eq!(
        blocks(&card, "section")[1]["text"]["text"],
        "Message 1 of 2\n  │ text: Refund\n  │ Message 2 of 2\nMessage 2 of 2\n  │ text: Thanks\n"
    );
    assert_eq!(buttons(&card)[0]["action_id"], "approve");
    slack.system.propose(comment(0, &"long ".repeat(3000))).await;
    assert_eq!(buttons(&slack.message_with("too long").await)[0]["action_id"], "reject");
}
