//! Publishing in atomic batches. These tests need NATS 2.15, and a disk whose syncs take time.

use futures_util::future::join_all;
use reqwest::Method;

use crate::support::{servers::Server, *};

const CONFIG: &str = "[sources.arrivals]\ntoken = 'arrivals-token'\nversions = 'arrival'";

/// The folder holds the broker's data. It is not in the system's temporary folder, which may be in memory.
async fn syncing_system() -> (System, tempfile::TempDir) {
    let mut system = System::prepare(CONFIG).await;
    let (folder, port) = (tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap(), free_port());
    system.nats_server = Server::nats(folder.path(), port, "jetstream { sync_interval: always }").unwrap();
    system.nats_url = format!("nats://127.0.0.1:{port}");
    system.nats = async_nats::connect(&system.nats_url).await.unwrap();
    system.serve(&[]).await;
    (system, folder)
}

async fn hand_in_at_once(system: &System, entities: impl Iterator<Item = u32>) -> Vec<Answer> {
    let proposals = Vec::from_iter(entities.map(|entity| proposal(&entity.to_string(), 1, "text")));
    join_all(proposals.iter().map(|proposal| system.post(CRM, "/v1/intake/crm", proposal))).await
}

async fn batched(system: &System, stream: &str) -> usize {
    let messages = system.messages(stream).await;
    messages.iter().filter(|message| message.headers.get("Nats-Batch-Id").is_some()).count()
}

async fn set_allow_atomic(system: &System, is_allowed: bool) {
    let config = with(intake_config(system).await, json!({"allow_atomic": is_allowed}));
    system.nats.request("$JS.API.STREAM.UPDATE.DRAFTGATE_INTAKE", config.to_string().into()).await.unwrap();
    assert_eq!(intake_config(system).await["allow_atomic"] == true, is_allowed);
}

async fn intake_config(system: &System) -> Value {
    let info = system.nats.request("$JS.API.STREAM.INFO.DRAFTGATE_INTAKE", "".into()).await.unwrap();
    serde_json::from_slice::<Value>(&info.payload).unwrap()["config"].take()
}

#[tokio::test]
#[ignore = "needs NATS 2.15: make test-batches"]
async fn each_caller_of_a_batch_gets_its_own_answer_and_repeats_fail_no_other() {
    let (mut system, _folder) = syncing_system().await;
    let mut answers = Vec::new();
    // Each round repeats half of the one before, and the last ones reach a process that saw none of them.
    for round in 0..8 {
        if round == 6 {
            system.restart(CONFIG).await;
        }
        answers.extend(hand_in_at_once(&system, round * 100..round * 100 + 200).await);
    }
    let duplicates = answers.into_iter().map(Answer::ok).filter(|answer| answer["duplicate"] == true);
    assert_eq!(duplicates.count(), 700);
    system.settle().await;
    assert_eq!(system.messages("INTAKE").await.len(), 900);
    assert_eq!(system.messages("EVENTS").await.len(), 900);

    let drafts: Vec<uuid::Uuid> = sqlx::query_scalar("SELECT id FROM drafts LIMIT 300")
        .fetch_all(&mut system.db().await)
        .await
        .unwrap();
    let ids = Vec::from_iter(drafts.iter().chain(&drafts).map(ToString::to_string));
    let decisions = join_all(ids.iter().map(|id| system.approve(id, 1))).await;
    assert!(decisions.iter().all(|answer| answer.status < 500));
    system.settle().await;
    assert_eq!(system.sends().await.len(), 300);
    for stream in ["INTAKE", "EVENTS", "SENDS"] {
        assert!(batched(&system, stream).await > 0, "nothing in {stream} came in a batch");
    }
}

#[tokio::test]
#[ignore = "needs NATS 2.15: make test-batches"]
async fn rows_keep_their_order_and_each_ticket_names_its_own_message() {
    let (system, _folder) = syncing_system().await;
    let rows =
        Vec::from_iter((0..600).map(|number| proposal("one", 1, &format!("text {number}")).to_string()));
    let request = system.request(Method::POST, "arrivals-token", "/v1/intake/arrivals/rows");
    let answer = Answer::to(request.body(format!("[{}]", rows.join(",")))).await.ok();
    system.settle().await;
    let stored = system.messages("INTAKE").await;
    assert!(batched(&system, "INTAKE").await > 500);
    for (ticket, row) in std::iter::zip(answer["items"].as_array().unwrap(), &rows) {
        assert_eq!(stored[ticket["sequence"].as_u64().unwrap() as usize - 1].payload, row.as_bytes());
    }
    assert_eq!(system.count("drafts WHERE revision = 600 AND body = 'text 599'").await, 1);
}

#[tokio::test]
#[ignore = "needs NATS 2.15: make test-batches"]
async fn a_stream_that_refuses_batches_takes_what_it_can_singly_until_migrate_mends_it() {
    let (system, _folder) = syncing_system().await;
    set_allow_atomic(&system, false).await;
    assert!(hand_in_at_once(&system, 0..300).await.iter().all(|answer| answer.status == 200));
    assert_eq!((system.messages("INTAKE").await.len(), batched(&system, "INTAKE").await), (300, 0));
    assert_contains(system.run(ADMIN, &["doctor"]).await.stdout, "DRAFTGATE_INTAKE takes no batches");

    system.set_message_limit("INTAKE", 450).await;
    system.run(ADMIN, &["migrate"]).await;
    assert_eq!(intake_config(&system).await["allow_atomic"], true);
    let answers = hand_in_at_once(&system, 300..600).await;
    let count = |status| answers.iter().filter(|answer| answer.status == status).count();
    assert_eq!((count(200), count(503)), (150, 150));
    assert_eq!(system.messages("INTAKE").await.len(), 450);
}
