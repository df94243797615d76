//! After a fix to the rules: remaps, replays, their dry runs, and finding the row that made no draft.

use sqlx::Executor;

use crate::support::*;

fn rules(when: &str, body: &str) -> String {
    format!(
        "[sources.erp]\ntoken = 'erp'
         [[sources.erp.rules]]\nwhen = \"payload.state == 'paid'\"\nkind = 'reminder'
         entity = '{{{{ payload.id }}}}'\nversion = '{{{{ payload.v }}}}'\nwithdraw = true
         [[sources.erp.rules]]\nwhen = \"{when}\"\nkind = 'reminder'
         entity = '{{{{ payload.id }}}}'\nversion = '{{{{ payload.v }}}}'\nbody = '{body}'"
    )
}

const OPEN: &str = "payload.state == 'open'";
const FIXED: &str = "Pay {{ payload.amount }}";

async fn submit(system: &System, flags: &[&str], rows: &str) -> Output {
    system.write("export.csv", format!("id,v,state,amount,name\n{rows}\n"));
    system.run("erp", &[&["submit", "--source", "erp", "export.csv"], flags].concat()).await
}

async fn draft_of(system: &System, entity: &str) -> Value {
    system.drafts(&format!("entity={entity}")).await[0].take()
}

async fn stored(system: &System) -> [i64; 3] {
    [
        system.count("events").await,
        system.count("outcomes WHERE draft IS NOT NULL").await,
        system.count("tasks").await,
    ]
}

#[tokio::test]
async fn a_remap_revises_pending_drafts_and_leaves_what_people_and_later_messages_did() {
    let system = System::start(&rules(OPEN, "Pya")).await;
    let rows =
        ["plain", "raised", "tied", "edited", "approved", "dropped"].map(|id| format!("{id},1,open,10,x"));
    submit(&system, &[], &rows.join("\n")).await.ok();
    assert_contains(submit(&system, &[], "raised,2,open,25,x\ntied,1,open,99,x").await.ok(), "2 unchanged");
    let id = async |entity| text(&draft_of(&system, entity).await["id"]).to_owned();
    system.decide("edit", &id("edited").await, json!({"revision": 1, "body": "Mine"})).await.ok();
    system.approve(&id("approved").await, 1).await.ok();
    let first = draft_of(&system, "plain").await;

    let when = format!("{OPEN} and payload.id != 'dropped'");
    system.reload(&rules(&when, FIXED)).await;
    system.post(REVIEWER, "/v1/remaps", &json!({"source": "erp"})).await.problem(403, "forbidden");
    assert_contains(system.run(ADMIN, &["remap", "--source", "epr"]).await.failed(), "no source is named");
    let (before, counts) = (stored(&system).await, "5 pending drafts: 3 revised, 1 skipped, 1 ignored");
    let tried = system.run(ADMIN, &["remap", "--source", "erp", "--dry-run"]).await.ok();
    for part in ["- Pya\n      + Pay 25", "for edited: skipped: a person has edited it", counts] {
        assert_contains(&tried, part);
    }
    assert_eq!(stored(&system).await, before);

    assert_contains(system.run(ADMIN, &["remap", "--source", "erp"]).await.ok(), counts);
    for (entity, body) in [
        ("plain", "Pay 10"),
        ("raised", "Pay 25"),
        ("tied", "Pay 10"),
        ("edited", "Mine"),
        ("approved", "Pya"),
        ("dropped", "Pya"),
    ] {
        assert_eq!(draft_of(&system, entity).await["body"], body, "{entity}");
    }
    assert_eq!(draft_of(&system, "plain").await["expires_at"], first["expires_at"]);
    system.approve(text(&first["id"]), 1).await.problem(409, "stale_revision");
    assert_contains(system.run(ADMIN, &["show", text(&first["id"])]).await.ok(), "remapped by operator");
    assert_contains(system.run(ADMIN, &["remap", "--source", "erp"]).await.ok(), "3 unchanged");
    assert_contains(submit(&system, &[], "plain,1,open,10,renamed").await.ok(), "1 unchanged");

    // The remap has read the old message, and a newer one gets the key's lock before it.
    system.reload(&rules(&when, "Settle {{ payload.amount }}")).await;
    let mut db = system.db().await;
    db.execute("BEGIN; SELECT FROM keys JOIN drafts USING (key) WHERE entity = 'plain' FOR UPDATE OF keys")
        .await
        .unwrap();
    system.publish("erp", json!({"id": "plain", "v": 2, "state": "open", "amount": 7}).to_string()).await;
    until("the projector waits", async || system.lock_waiters().await == 1).await;
    let release = async {
        until("the remap waits", async || system.lock_waiters().await == 2).await;
        db.execute("COMMIT").await.unwrap();
    };
    let (raced, ()) = tokio::join!(system.run(ADMIN, &["remap", "--source", "erp"]), release);
    assert_contains(raced.ok(), "for plain: skipped: it changed while its message was being read");
    assert_eq!(draft_of(&system, "plain").await["body"], "Settle 7");

    system.reload(&rules(&when, "{{ payload.sum }}")).await;
    assert_contains(
        system.run(ADMIN, &["remap", "--source", "erp"]).await.failed(),
        "`payload.sum` is missing",
    );
    system.stream("INTAKE").await.purge().await.unwrap();
    assert_contains(
        system.run(ADMIN, &["remap", "--source", "erp"]).await.ok(),
        "its message is no longer kept",
    );
    assert_eq!(draft_of(&system, "raised").await["body"], "Settle 25");
    system.run("", &["verify"]).await.ok();
}

#[tokio::test]
async fn a_remap_sets_the_occasion_and_lists_its_message_once_in_the_history() {
    let config = |occasion: &str, field: &str| {
        let rules = rules(OPEN, "Pay");
        format!(
            "{rules}\n{occasion}\ncontext = {{ says = '{{{{ payload.{field} }}}}' }}\n[kinds.reminder]\nkeep_history = true"
        )
    };
    let system = System::start(&config("", "name")).await;
    assert_contains(submit(&system, &[], "a,2,open,20,second\na,1,open,10,late").await.ok(), "1 stale");
    system.reload(&config("occasion = 'first'", "amount")).await;
    assert_contains(system.run(ADMIN, &["remap", "--source", "erp"]).await.ok(), "1 revised");
    let draft = draft_of(&system, "a").await;
    assert_eq!(draft["occasion"], "first");
    assert_eq!(each(&draft["history"], "says"), ["late", "20"]);
}

#[tokio::test]
async fn a_replay_drafts_nothing_that_was_paid_since_and_the_admin_page_shows_it_first() {
    let system = System::start(&rules(OPEN, "Pay {{ payload.sum }}")).await;
    // Neither snapshot can be applied, since each has an invalid row.
    submit(&system, &["--snapshot"], "kept,1,open,10,x\nleft,1,open,20,x").await.failed();
    submit(&system, &["--snapshot"], "kept,1,open,10,x\n\nodd,1,Open,30,Müller <b>").await.failed();
    submit(&system, &[], "paid,5,open,40,x").await.failed();
    submit(&system, &[], "paid,0,paid,0,x").await.ok();

    let found = system.run(ADMIN, &["outcomes", "--search", "MÜLLER odd"]).await.ok();
    for part in ["erp, line 4: ignored: no rule matches", r#""amount":"30""#] {
        assert_contains(&found, part);
    }
    assert!(!found.contains("kept"), "{found}");
    assert_eq!(system.get(CRM, "/v1/outcomes?search=odd").await.ok()["items"], json!([]));
    let page = system.get("erp", "/v1/outcomes?search=paid&limit=1").await.ok();
    let rest = system
        .get("erp", &format!("/v1/outcomes?search=paid&cursor={}", text(&page["next_cursor"])))
        .await
        .ok();
    assert_eq!(
        [each(&page["items"], "outcome"), each(&rest["items"], "outcome")],
        [["withdrawn"], ["invalid"]]
    );

    let when = "payload.state | lower == 'open'";
    system.reload(&rules(when, FIXED)).await;
    let before = stored(&system).await;
    let tried = system.run(ADMIN, &["replay", "--dry-run"]).await.ok();
    for part in [
        "for kept: created\n      + Pay 10",
        "for left: stale: a later snapshot lacks this key",
        "for paid: stale: the key has been withdrawn since",
        "4 items: 2 created, 2 stale",
    ] {
        assert_contains(&tried, part);
    }
    let time = text(&rest["items"][0]["received_at"]);
    assert_contains(
        system.run(ADMIN, &["replay", "--dry-run", "--since", time]).await.ok(),
        "1 item: 1 stale",
    );
    assert_contains(system.run(ADMIN, &["replay", "--since", "2999-01-01"]).await.ok(), "0 messages");
    assert_contains(system.run(ADMIN, &["replay", "--since", "soon"]).await.failed(), "is not a day");
    let receipt = &text(&rest["items"][0]["receipt"])[..12];
    assert_contains(system.run(ADMIN, &["replay", "--dry-run", receipt]).await.ok(), "1 item: 1 stale");

    let browser = Browser::signed_in(&system, ADMIN, "/admin").await;
    browser.click("#find-message input").await;
    browser.press(&format!("odd{ENTER}")).await;
    assert_contains(browser.sees("#found", "line 4").await, "Müller <b>");
    browser.click("#try-replay button").await;
    browser.sees("#dry-run", "2 created, 2 stale").await;
    assert_eq!(stored(&system).await, before);
    browser.click("#mend").await;
    browser.sees("#mended", "Replayed 4 messages: 2 created, 2 stale").await;
    assert_eq!(each(&system.drafts("status=pending").await, "entity"), ["odd", "kept"]);
    assert_eq!(system.count("outcomes WHERE entity = 'odd' AND line = 4").await, 1);

    system.reload(&rules(when, "Settle {{ payload.amount }}")).await;
    browser.evaluate("document.querySelector('#try-remap select').value = 'erp'").await;
    browser.click("#try-remap button").await;
    browser.sees("#dry-run ins", "Settle").await;
    browser.click("#mend").await;
    browser.sees("#mended", "Remapped: 2 revised.").await;
    assert_eq!(draft_of(&system, "odd").await["body"], "Settle 30");
}
