use std::{cell::Cell, collections::BTreeSet, time::Duration};

use futures_util::future::join_all;
use reqwest::Method;

use super::{metric, user};
use crate::{
    sessions::{cookie_of, sign_in},
    support::*,
};

fn agent(name: &str) -> String {
    format!("[sources.{name}]\ntoken = '{name}-token'\n")
}

#[tokio::test]
async fn waits_outlast_a_reload_unless_it_takes_their_access_away() {
    let tools = McpServer::child();
    let gateway = |sources| format!("[gateways.files]\n{}\nsources = {sources}\n", tools.setting());
    let claimed = |source| format!("[kinds.job]\ndestination.claimed_by = '{source}'\n");
    let staying = user("ann") + &agent("kept");
    let leaving = user("bob") + &user("cy") + &agent("gone");
    let system =
        System::start(&[staying.clone(), leaving, gateway("['kept', 'gone']"), claimed("gone")].concat())
            .await;
    let id = system.create(proposal("a", 1, "text")).await;
    let cookie = cookie_of(&Answer::to(sign_in(&system, "bob-token")).await);
    let live_update = || {
        Answer::to(system.request(Method::GET, "", &format!("/inbox/drafts/{id}")).header("cookie", &cookie))
    };
    assert_eq!(live_update().await.status, 200);

    let decision = format!("/v1/drafts/{id}/decision?wait=30s");
    let [ann, bob, cy] = ["ann-token", "bob-token", "cy-token"]
        .map(|token| tokio::spawn(Answer::to(system.request(Method::GET, token, &decision))));
    let later = proposal("later", 1, "text").to_string();
    let path = format!("/v1/receipts/{}?wait=30s", receipt("crm", later.as_bytes()));
    let outcome = tokio::spawn(Answer::to(system.request(Method::GET, ADMIN, &path)));
    let claim =
        system.request(Method::POST, "gone-token", "/v1/claims").json(&json!({"kind": "job", "wait": "30s"}));
    let claim = tokio::spawn(Answer::to(claim));
    let call = mcp_request("tools/call", json!({"name": "write", "arguments": {"path": "x"}}));
    let [kept, gone] = ["kept-token", "gone-token"].map(|token| {
        let request = system.mcp_post(token, "/mcp/files", &call);
        tokio::spawn(async { request.send().await?.error_for_status()?.text().await })
    });
    until("all are waiting", async || metric(&system, "waiters").await == 5).await;

    let narrowed = user("cy") + "kinds = ['job']\n";
    let changed = [staying, narrowed, gateway("['kept']"), claimed("kept")].concat();
    system.reload(&changed).await;
    bob.await.unwrap().problem(401, "unauthorized");
    cy.await.unwrap().problem(503, "unavailable");
    live_update().await.problem(401, "unauthorized");
    assert!([204, 401].contains(&claim.await.unwrap().status));
    assert!(gone.await.unwrap().is_err());
    until("only two wait", async || metric(&system, "waiters").await == 2).await;

    system.approve(&id, 1).await.ok();
    assert_eq!(ann.await.unwrap().ok()["status"], "approved");
    system.publish("crm", later).await;
    assert_eq!(outcome.await.unwrap().ok()["items"][0]["outcome"], "created");
    let calls = system.drafts("kind=files&source=kept").await;
    let approval = json!({"revision": 1, "shown": ["subject", "arguments"]});
    system.decide("approve", text(&calls[0]["id"]), approval).await.ok();
    assert_eq!(McpAnswer::read(&kept.await.unwrap().unwrap()).result["content"][0]["text"], "wrote x");
    assert_eq!(tools.pids().len(), 1, "the gateway's child has lived on");

    let first_child = nix::unistd::Pid::from_raw(tools.pids()[0].as_i64().unwrap() as i32);
    system.reload(&changed.replace("sources = ['kept']", "sources = ['kept']\nenv.MODE = 'new'")).await;
    until("the child is replaced", async || {
        tools.pids().len() == 2 && nix::sys::signal::kill(first_child, None).is_err()
    })
    .await;
}

#[tokio::test]
async fn a_delivery_and_a_poll_under_way_finish_once_and_keep_their_place() {
    const SLOW: Duration = Duration::from_secs(2);
    let destination =
        StandIn::start(|_, earlier| Reply::status(200).after(SLOW * u32::from(earlier == 0))).await;
    let feed = StandIn::start(|_, _| Reply::json(json!([proposal("polled", 1, "text")])).after(SLOW)).await;
    let config = |bearer: &str, poll: &str| {
        format!(
            "[defaults.destination]\nwebhook = '{}'\nbearer = '{bearer}'\nat_most_once = true\nconcurrency = 1\n{poll}",
            destination.url
        )
    };
    let poll = format!("[sources.feed.poll]\nurl = '{}'\ninterval = '1h'", feed.url);
    let system = System::start(&config("old", "")).await;
    let (first, second) =
        (system.release(proposal("a", 1, "x")).await, system.release(proposal("b", 1, "x")).await);
    destination.at_least(1).await;
    system.reload(&config("new", &poll)).await;
    feed.at_least(1).await;
    system.reload(&config("new", &poll)).await;

    for id in [first, second] {
        system.draft_in_status(&id, "sent").await;
    }
    let [first, second] = <[Call; 2]>::try_from(destination.calls()).unwrap();
    assert!(second.at >= first.at + SLOW, "two deliveries were under way at once");
    assert_eq!([&first, &second].map(|call| call.header("authorization")), ["Bearer old", "Bearer new"]);
    until("the poll has ended", async || system.drafts("source=feed").await != json!([])).await;
    assert_eq!(feed.calls().len(), 1);
}

#[tokio::test]
async fn a_message_that_waits_behind_a_hung_batch_is_left_to_the_new_config() {
    let system = System::start("[kinds.reply]\nexpires_after = '1h'").await;
    system.create(proposal("hung", 1, "x")).await;
    let mut locker = system.db().await;
    sqlx::raw_sql("BEGIN; SELECT FROM keys FOR UPDATE").execute(&mut locker).await.unwrap();
    let hung = system.publish("crm", proposal("hung", 2, "y").to_string()).await;
    until("the batch hangs", async || system.lock_waiters().await == 1).await;
    let behind = system.publish("crm", proposal("behind", 1, "x").to_string()).await;
    until("the next one is fetched", async || {
        system.stream("INTAKE").await.consumer_info("projector").await.unwrap().num_ack_pending == 2
    })
    .await;

    system.reload("[kinds.reply]\nexpires_after = '2h'").await;
    drop(locker);
    assert_eq!(system.outcomes(&hung).await[0]["outcome"], "revised");
    assert_eq!(system.outcomes(&behind).await[0]["outcome"], "created");
    assert_eq!(system.count("drafts WHERE entity = 'behind' AND expires_at > now() + '90 minutes'").await, 1);
}

#[tokio::test]
async fn reloads_under_load_drop_lose_and_repeat_nothing() {
    let destination = StandIn::start(|_, _| Reply::status(200).after(Duration::from_millis(50))).await;
    let config = format!("[defaults.destination]\nwebhook = '{}'\nat_most_once = true\n", destination.url);
    let system = System::start(&config).await;
    let is_over = Cell::new(false);
    let produce = async |producer: u32| {
        let mut sent = Vec::new();
        while !is_over.get() {
            let id = system.release(proposal(&format!("{producer}-{}", sent.len()), 1, "text")).await;
            let decision =
                system.get(CRM, &format!("/v1/drafts/{id}/decision?wait=30s&until=finished")).await;
            assert_eq!(decision.ok()["status"], "sent");
            sent.push(id);
        }
        sent
    };
    let reload = async {
        for round in 0..20 {
            // The source's first message must not reach the projector of the config before.
            let source = format!("source{round}");
            system.reload(&(config.clone() + &agent(&source))).await;
            let outcome = system.propose_as(&source, &format!("{source}-token"), proposal("a", 1, "x")).await;
            assert_eq!(outcome["outcome"], "created");
            system.get("", "/readyz").await.ok();
            destination.at_least(round + 1).await;
        }
        is_over.set(true);
    };
    let (sent, ()) = tokio::join!(join_all((0..6).map(produce)), reload);

    let (sent, calls) = (sent.concat(), destination.calls());
    let delivered: BTreeSet<&str> = calls.iter().map(|call| call.header("webhook-id")).collect();
    assert_eq!((calls.len(), delivered), (sent.len(), sent.iter().map(String::as_str).collect()));
    system.run(ADMIN, &["verify"]).await.ok();
}
