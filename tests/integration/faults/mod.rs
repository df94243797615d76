//! One seeded workload against two replicas of every service, while faults strike. A checker then
//! holds what each client was told, the database and the streams against the promises.

mod agents;
mod checker;
mod claimers;
mod evidence;
mod rig;
mod schedule;
mod traffic;
mod upgrade;
mod workload;

use std::time::{Duration, Instant};

use rand::{SeedableRng, rngs::StdRng, seq::SliceRandom};
use rig::Rig;
use schedule::Fault;
use traffic::Traffic;

use crate::support::*;

struct Run {
    nats_nodes: usize,
    faults: Vec<Fault>,
    least_messages: usize,
    messages_per_second: u32,
}

async fn run(Run { nats_nodes, mut faults, least_messages, messages_per_second }: Run) {
    let seed = std::env::var("SEED").map_or(1, |seed| seed.parse().unwrap());
    println!("SEED={seed}");
    let mut random = StdRng::seed_from_u64(seed);
    faults.shuffle(&mut random);
    let mut rig = Rig::start(nats_nodes, None).await;
    let traffic = Traffic::start(&mut rig, seed, messages_per_second).await;
    for fault in &faults {
        println!("{:>7} messages, then {fault:?}", traffic.acknowledged());
        fault.strike(&mut rig, &mut random).await;
    }
    rig.until("every fail point has been reached", async |rig| rig.is_undisturbed()).await;
    let overtaken =
        "events vote JOIN events revision USING (key, draft) JOIN events approval USING (key, draft)
        WHERE vote.type = 'voted' AND revision.type IN ('revised', 'edited') AND approval.type = 'approved'
          AND vote.sequence < revision.sequence";
    rig.until("a draft is approved after a revision has overtaken a vote", async |rig| {
        rig.system.count(overtaken).await > 0
    })
    .await;
    while traffic.acknowledged() < least_messages {
        let before = traffic.acknowledged();
        rig.until("messages are taken", async |_| traffic.acknowledged() > before).await;
    }
    println!("{} faults", faults.len());
    traffic.finish(rig).await.assert_kept();
}

#[tokio::test(flavor = "multi_thread")]
async fn the_promises_hold_through_a_short_run() {
    run(Run { nats_nodes: 1, faults: Fault::sample(), least_messages: 1000, messages_per_second: 60 }).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "`make test-faults` runs it"]
async fn the_promises_hold_through_a_long_run() {
    run(Run {
        nats_nodes: 1,
        faults: Fault::catalogue().repeat(4),
        least_messages: 100_000,
        messages_per_second: 250,
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "`make test-faults` runs it"]
async fn the_promises_hold_while_a_cluster_loses_its_leaders() {
    run(Run { nats_nodes: 3, faults: Fault::for_a_cluster(), least_messages: 2000, messages_per_second: 80 })
        .await;
}

#[tokio::test]
#[ignore = "it is timed, so `make test-faults` runs it alone"]
async fn a_killed_process_gives_up_its_messages_within_15_seconds() {
    let mut system = System::prepare("").await;
    system.serve(&["intake", "review"]).await;
    let mut command = system.command(&["serve", "projector"]);
    command.env("DRAFTGATE_FAIL_POINTS", system.directory.path());
    let _doomed = Process::start(command, system.directory.path()).await;
    let armed = system.write("before-commit", "");
    let receipt = system.publish("crm", proposal("a", 1, "x").to_string()).await;
    until("the projector dies with the message", async || !armed.exists()).await;
    let died = Instant::now();
    system.serve(&["projector"]).await;
    assert_eq!(system.outcomes(&receipt).await[0]["outcome"], "created");
    println!("in hand again after {:.1?}", died.elapsed());
    assert!(died.elapsed() < Duration::from_secs(15));
}
