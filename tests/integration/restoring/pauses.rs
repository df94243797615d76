use crate::support::*;

impl System {
    async fn paused(&self) -> Vec<String> {
        sqlx::query_scalar("SELECT kind FROM pauses ORDER BY 1")
            .fetch_all(&mut self.db().await)
            .await
            .unwrap()
    }

    async fn switch(&self, verb: &str, id: &str, kind: &str) {
        let result =
            self.nats_command(&format!("admin.{verb}"), json!({"id": id, "by": "ops", "kind": kind})).await;
        assert_eq!(result["applied"], true);
    }

    async fn paused_after_loss(&mut self) -> Vec<String> {
        self.lose_database().await;
        self.restore().await.ok();
        self.paused().await
    }

    async fn lose_copy_of_pauses(&self) {
        self.stream("STATE").await.purge().filter("draftgate.state.pauses").await.unwrap();
    }
}

#[tokio::test]
async fn no_restore_lifts_a_pause() {
    let mut system = System::start("").await;
    let id = system.create(proposal("a", 1, "x")).await;
    system.switch("pause", "1", "lifted").await;
    system.back_up().await;
    system.switch("resume", "2", "lifted").await;
    system.switch("resume", "3", "reply").await;
    system.switch("pause", "4", "reply").await;
    // A repeat, which lifts nothing.
    system.switch("resume", "3", "reply").await;
    system.settle_copies().await;

    // No event is missing, so only the pauses show that the database went back.
    system.stop_all().await;
    system.restore_backup().await;
    system.serve(&[]).await;
    system.until_behind().await;
    system.restore().await.ok();
    assert_eq!(system.paused().await, ["reply"]);
    system.approve(&id, 1).await.problem(409, "paused");
    system.settle_copies().await;

    // This one is stored, and neither applied nor copied.
    system.stop_all().await;
    let command = json!({"id": "5", "by": "ops", "kind": "stored"}).to_string();
    system.jetstream().publish("draftgate.admin.pause", command.into()).await.unwrap().await.unwrap();
    assert_eq!(system.paused_after_loss().await, ["reply", "stored"]);

    // The first release made no copy, so its commands must do.
    system.lose_copy_of_pauses().await;
    assert_eq!(system.paused_after_loss().await, ["reply", "stored"]);

    // Once this release has run, the copy does without them.
    system.serve(&[]).await;
    system.settle_copies().await;
    system.stream("COMMANDS").await.purge().await.unwrap();
    assert_eq!(system.paused_after_loss().await, ["reply", "stored"]);

    system.lose_copy_of_pauses().await;
    assert_eq!(system.paused_after_loss().await, ["*"]);
    system.serve(&[]).await;
    system.post(ADMIN, "/v1/resume", &json!({})).await.ok();
    system.approve(&id, 1).await.ok();
}

#[tokio::test]
async fn a_pause_holds_at_once_and_is_answered_only_when_the_broker_has_its_copy() {
    let system = System::start("").await;
    system.settle_copies().await;
    let limit_size = async |bytes| {
        system.change_stream("STATE", |config| config.max_message_size = bytes).await;
    };
    limit_size(1).await;
    let mut pausing = Box::pin(system.switch("pause", "1", "reply"));
    let held = async {
        until("the pause is in force", async || system.paused().await == ["reply"]).await;
        tokio::time::sleep(std::time::Duration::from_secs(1)).await;
    };
    tokio::select! {
        () = &mut pausing => panic!("the pause is answered without its copy"),
        () = held => {}
    }
    limit_size(-1).await;
    pausing.await;
    let copy = system.stream("STATE").await.get_last_raw_message_by_subject("draftgate.state.pauses").await;
    assert_contains(String::from_utf8_lossy(&copy.unwrap().payload), "reply");
}
