use reqwest::Method;

use crate::{
    slack::{Slack, buttons},
    support::*,
};

fn config(outside: &str) -> String {
    format!(
        "[kinds.reply.budget]\napprovals = {{ limit = 2, per = '1h' }}\nper_recipient = {{ limit = 1, per = '1h' }}
         [[auto_approve]]\nname = 'sure'\nsource = 'crm'\nkind = 'routine'\nwhen = 'true'\nbudget = {{ limit = 9, per = '1h' }}
         [kinds.ai]\nwriter = {{ model = 'm', prompt = 'x' }}\nbudget.model_calls = {{ limit = 2, per = '10m' }}
         [models.m]\napi = 'openai'\nmodel = 'm'\nbase_url = '{outside}'
         [kinds.later]\ndestination.webhook = '{outside}/hook'
         [[kinds.refund.approval]]\nneeded = 2"
    )
}

/// It fills two chunks, which differ.
fn bytes_of(name: &str) -> Vec<u8> {
    (0..30_000).flat_map(|number| format!("{name} {number}\n").into_bytes()).collect()
}

struct Round {
    voted: String,
    attached: String,
    file: Value,
    scheduled: String,
}

/// Makes one of each kind of state.
async fn fill(system: &System, name: &str) -> Round {
    let mail = with(proposal(name, 1, "text"), json!({"to": format!("{name}@example.org")}));
    let sent = system.release(mail).await;
    system.decide("sent", &sent, json!({"result": {"ticket": name}})).await.ok();
    system.draft_in_status(&system.create(of_kind("routine", name)).await, "approved").await;
    let later = json!({"send_at": "2999-01-01T00:00:00Z"});
    let scheduled = system.create(with(of_kind("later", name), later)).await;
    system.decide("approve", &scheduled, json!({"revision": 1, "shown": ["body", "send_at"]})).await.ok();

    let written = system.create(json!({"entity": name, "kind": "ai", "version": 1})).await;
    system.draft_once(&written, "the model has written", |draft| draft["body"].is_string()).await;
    let voted = system.create(with(of_kind("refund", name), json!({"body": format!("refund {name}")}))).await;
    assert_eq!(system.approve(&voted, 1).await.ok()["status"], "pending");

    let dropped = system.upload(CRM, "dropped.txt", format!("dropped {name}")).await;
    let file = system.upload(CRM, "terms.txt", bytes_of(name)).await;
    let letter = |version: u32, file: &Value| {
        with(of_kind("letter", &format!("letter-{name}")), json!({"version": version, "attachments": [file]}))
    };
    let attached = system.create(letter(1, &dropped)).await;
    assert_eq!(system.propose(letter(2, &file)).await["outcome"], "revised");

    system.run(ADMIN, &["block", &format!("no-{name}@example.org")]).await.ok();
    system.post(ADMIN, "/v1/pause", &json!({"kind": name})).await.ok();
    system.settle_copies().await;
    Round { voted, attached, file, scheduled }
}

/// The log, its fold, and all else that must come back.
async fn state(system: &System) -> Vec<String> {
    let rows = "SELECT 'pause ' || pauses::text FROM pauses
        UNION ALL SELECT 'card ' || cards::text FROM cards
        UNION ALL SELECT 'attached ' || draft_files::text FROM draft_files
        UNION ALL SELECT 'held ' || draft FROM held_sends
        UNION ALL SELECT 'delivery ' || (draft, lane, due_at, queued_at, input)::text FROM tasks WHERE job = 'deliver'
        UNION ALL SELECT 'use ' || (budget, spent_at, expires_at, number - min(number) OVER (PARTITION BY budget))::text FROM spending
        UNION ALL SELECT 'file ' || (sha256, size, uploaders, uploaded_at, number, md5(bytes))::text FROM files JOIN file_chunks ON file = id
        ORDER BY 1";
    let mut state: Vec<String> = sqlx::query_scalar(rows).fetch_all(&mut system.db().await).await.unwrap();
    state.extend(system.contents().await);
    state
}

#[track_caller]
fn assert_same(restored: &[String], before: &[String]) {
    let only = |these: &[String], not: &[String]| {
        Vec::from_iter(these.iter().filter(|row| !not.contains(row)).cloned())
    };
    assert_eq!(only(restored, before), only(before, restored));
    assert_eq!(restored.len(), before.len());
}

#[tokio::test]
async fn p9_every_kind_of_state_comes_back_after_an_earlier_dump_and_after_none() {
    let outside = StandIn::start(|_, _| {
        Reply::json(json!({"choices": [{"message": {"content": "written"}, "finish_reason": "stop"}]}))
    })
    .await;
    let mut slack = Slack::start(&config(&outside.url)).await;
    let early = fill(&slack.system, "early").await;
    slack.system.back_up().await;
    slack.system.post(ADMIN, "/v1/resume", &json!({"kind": "early"})).await.ok();
    let late = fill(&slack.system, "late").await;
    let before = state(&slack.system).await;
    for (what, least) in
        [("pause ", 1), ("card ", 6), ("attached ", 4), ("delivery ", 2), ("use ", 8), ("file ", 6)]
    {
        assert!(before.iter().filter(|row| row.starts_with(what)).count() >= least, "{what}: {before:?}");
    }
    let cards = slack.posts();

    let system = &mut slack.system;
    system.stop_all().await;
    system.restore_backup().await;
    let said = system.restore().await.ok();
    assert_contains(&said, "2 files restored");
    assert_contains(&said, "Paused: late, by operator");
    assert_same(&state(system).await, &before);
    // It changes nothing in a database that lacks nothing.
    system.restore().await.ok();
    assert_same(&state(system).await, &before);
    system.lose_database().await;
    assert_contains(system.restore().await.ok(), "4 files restored");
    assert_same(&state(system).await, &before);

    system.serve(&[]).await;
    system.run("", &["verify"]).await.ok();
    let paused = system.create(of_kind("late", "a")).await;
    system.approve(&paused, 1).await.problem(409, "paused");
    system.decide("reject", &paused, json!({"revision": 1})).await.ok();
    let third = system.create(proposal("third", 1, "x")).await;
    system.approve(&third, 1).await.problem(409, "over_budget");
    system.decide("reject", &third, json!({"revision": 1})).await.ok();
    let unwritten = system.create(json!({"entity": "third", "kind": "ai", "version": 1})).await;
    let unwritten =
        system.draft_once(&unwritten, "the writer has stopped", |draft| draft["reason"].is_string()).await;
    assert_contains(&unwritten["reason"], "is used up");
    let blocked = with(proposal("fourth", 1, "x"), json!({"to": "no-late@example.org"}));
    assert_eq!(system.propose(blocked).await["outcome"], "skipped");
    for (round, name) in [(&early, "early"), (&late, "late")] {
        let path = format!("/v1/drafts/{}/attachments/{}", round.attached, text(&round.file["sha256"]));
        let download = system.request(Method::GET, REVIEWER, &path).send().await.unwrap();
        assert!(download.bytes().await.unwrap() == bytes_of(name));
        assert_eq!(system.draft(&round.scheduled).await["due_at"], "2999-01-01T00:00:00Z");
    }
    assert_eq!(outside.calls().len(), 2);

    // The old card gives the second vote, and then shows it.
    let card = slack.message_with("refund late").await;
    assert_eq!(slack.click("U1", &buttons(&card)[0], "signing", 0).await.status, 200);
    slack.system.draft_in_status(&late.voted, "approved").await;
    let updated = slack.message_with("approved, decided by billing").await;
    assert_eq!(updated["ts"], card["ts"]);
    slack.system.settle_copies().await;
    let new_cards = slack.system.count(&format!("cards WHERE draft >= '{paused}'")).await;
    assert_eq!(slack.posts(), cards + new_cards as usize);

    for text in ["dropped late", "late 29999"] {
        assert_eq!(slack.system.places_with(text).await, ["file_chunks", "COPIES"]);
    }
    slack.system.run("", &["erase", "letter-late", "--yes"]).await.ok();
    for text in ["dropped late", "late 29999"] {
        assert_eq!(slack.system.places_with(text).await, [""; 0]);
    }
}

#[tokio::test]
async fn a_send_that_is_not_yet_due_is_held_only_if_its_last_events_may_be_lost() {
    let receiver = StandIn::start(|_, _| Reply::status(200)).await;
    let config = |undo: &str| {
        format!(
            "[defaults]\ndestination.webhook = '{}'\nundo_for = '1h'\n[kinds.hurried]\nundo_for = '{undo}'",
            receiver.url
        )
    };
    let mut system = System::start(&config("1h")).await;
    let waiting = system.release(proposal("waiting", 1, "x")).await;
    let undone = system.release(proposal("undone", 1, "x")).await;
    let blocked = system.release(with(proposal("blocked", 1, "x"), json!({"to": "ann@example.org"}))).await;
    let hurried = system.release(of_kind("hurried", "a")).await;
    system.settle().await;
    // From here on, no event reaches the broker.
    system.set_message_limit("EVENTS", 8).await;
    system.decide("cancel", &undone, json!({})).await.ok();
    system.run(ADMIN, &["block", "ann@example.org"]).await.ok();
    system.lose_database().await;
    system.set_message_limit("EVENTS", -1).await;
    system.configure(&config("30m"));

    assert_contains(system.restore().await.ok(), "3 sends held");
    system.restart(&config("1s")).await;
    assert_eq!(system.held().await, [undone, blocked, hurried]);
    system.reload(&format!("[defaults]\ndestination.webhook = '{}'", receiver.url)).await;
    system.draft_in_status(&waiting, "sent").await;
    assert_eq!(receiver.calls().len(), 1);
}
