use crate::support::*;

#[tokio::test]
async fn services_work_without_the_stream_of_copies_fill_it_once_it_exists_and_prune_it() {
    let chat = StandIn::start(|_, _| Reply::status(200)).await;
    let config = format!("[defaults]\nnotify.webhook = '{}'", chat.url);
    let mut system = System::prepare(&config).await;
    system.run("", &["migrate"]).await.ok();
    system.jetstream().delete_stream("DRAFTGATE_COPIES").await.unwrap();
    system.serve(&["--no-migrate"]).await;
    system.get("", "/readyz").await.ok();
    let file = system.upload(CRM, "terms.txt", "the terms").await;
    let id = system.create(with(proposal("a", 1, "x"), json!({"attachments": [file]}))).await;
    until("the card waits too", async || system.count("copy_outbox").await == 2).await;
    system.sql("UPDATE copy_outbox SET queued_at = now() - interval '1 hour'").await;
    assert_contains(system.run(ADMIN, &["status"]).await.ok(), "a restore would lack files or cards");
    assert_contains(system.run("", &["doctor"]).await.ok(), "DRAFTGATE_COPIES does not exist");

    // As after an upgrade, the rows are older than the outbox.
    system.sql("DELETE FROM copy_outbox").await;
    system.run("", &["migrate"]).await.ok();
    let copies = async |system: &System| system.stream("COPIES").await.cached_info().state.messages;
    until("the card, the file and its chunk are copied", async || copies(&system).await == 3).await;
    system.settle_copies().await;

    let chunk = format!("draftgate.copies.files.{}.0", text(&file["sha256"]));
    system.jetstream().publish(chunk, "other terms".into()).await.unwrap().await.unwrap();
    system.lose_database().await;
    assert_contains(system.restore().await.ok(), "is damaged, so it must be uploaded again");
    assert_eq!((system.count("files").await, system.count("cards").await), (0, 1));
    system.serve(&[]).await;
    until("the damaged copy is gone", async || copies(&system).await == 1).await;
    system.upload(CRM, "terms.txt", "the terms").await;
    until("it is copied again", async || copies(&system).await == 3).await;

    system.decide("reject", &id, json!({"revision": 1})).await.ok();
    system.reload(&format!("{config}\n[retention]\ndrafts = '1s'\nfiles = '1s'")).await;
    until("the copies are pruned with their draft", async || copies(&system).await == 0).await;
    assert_eq!(chat.calls().len(), 1);
}
