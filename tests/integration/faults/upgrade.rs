//! A rolling upgrade from the released binary, under the workload.

use std::time::Duration;

use super::{
    rig::{Layout, Rig},
    traffic::Traffic,
};
use crate::support::*;

#[tokio::test(flavor = "multi_thread")]
#[ignore = "it needs the released binary, which `make test-upgrade` builds"]
async fn both_releases_run_side_by_side_through_an_upgrade() {
    let released = std::env::var_os("DRAFTGATE_RELEASED_BIN").expect("DRAFTGATE_RELEASED_BIN is not set");
    let mut rig = Rig::start(Layout { released: Some(released), ..Layout::default() }).await;
    let traffic = Traffic::start(&mut rig, 1, 60).await;
    rig.until("the release delivers drafts", async |rig| rig.destination.calls().len() >= 20).await;

    rig.system.run("", &["migrate"]).await.ok();
    let (events, acknowledged) = (rig.system.count("events").await, traffic.acknowledged());
    rig.until("intake goes on", async |_| traffic.acknowledged() > acknowledged + 200).await;
    assert_eq!(rig.system.count("events").await, events, "the release wrote past the fence");
    for url in rig.urls("review").iter().cycle().take(50) {
        Answer::to(rig.system.http.get(format!("{url}/v1/drafts")).bearer_auth(REVIEWER)).await.ok();
    }

    // The first replica of each service, which must then do the work beside the released one.
    let services = rig.replicas.len() / 2;
    for index in 0..services {
        rig.replicas[index].upgrade(&rig.system);
        rig.let_pass(Duration::from_secs(1)).await;
    }
    let delivered = rig.destination.calls().len();
    rig.until("deliveries go on", async |rig| rig.destination.calls().len() >= delivered + 20).await;
    for index in services..rig.replicas.len() {
        rig.replicas[index].upgrade(&rig.system);
        rig.let_pass(Duration::from_secs(1)).await;
    }
    let invalid = "(SELECT FROM outcomes WHERE outcome = 'invalid' UNION ALL
        SELECT FROM command_results WHERE result::json ->> 'code' = 'invalid') marked";
    assert_eq!(rig.system.count(invalid).await, 0);
    traffic.finish(rig).await.assert_kept();
}
