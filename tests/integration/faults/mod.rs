//! One seeded workload against two replicas of every service, while faults strike. A checker then
//! holds what each client was told, the database and the streams against the promises.

mod agents;
mod catalogue;
mod checker;
mod claimers;
mod config;
mod evidence;
mod exporter;
mod machines;
mod producers;
mod redoers;
mod replica;
mod reviewers;
mod rig;
mod schedule;
mod streams;
mod traffic;
mod upgrade;
mod workload;

use std::time::{Duration, Instant};

use catalogue::Fault;
use rig::{Layout, Rig};
use schedule::Schedule;
use traffic::Traffic;

use crate::support::*;

#[derive(Default)]
struct Run {
    layout: Layout,
    faults: Vec<Fault>,
    /// The mean time from one fault to the next.
    interval: Duration,
    messages_per_second: u32,
    least_messages: usize,
    /// Brief faults go on until there are so many sends, and enough messages.
    least_sends: Option<u64>,
}

fn setting(name: &str, default: u32) -> u32 {
    std::env::var(name)
        .map_or(default, |value| value.parse().unwrap_or_else(|_| panic!("{name} is no number")))
}

async fn run(Run { layout, faults, interval, messages_per_second, least_messages, least_sends }: Run) {
    let seed = setting("SEED", 1).into();
    println!("SEED={seed}");
    let mut rig = Rig::start(layout).await;
    let (started, directory) = (rig.started, rig.system.directory.path().to_owned());
    if least_sends.is_some() {
        println!("if the run fails, its logs and data stay in {}", directory.display());
        rig.system.directory.disable_cleanup(true);
    }
    let traffic = Traffic::start(&mut rig, seed, messages_per_second).await;
    let mut schedule = Schedule::new(seed, interval);
    let most_faults = faults.len() * 4;
    let (mut plan, mut sends) = (schedule.shuffled(faults), 0);
    while !plan.is_empty() {
        let fault = schedule.strike_one(&mut rig, &mut plan).await;
        let messages = traffic.acknowledged();
        sends = streams::count(&rig.system, "SENDS").await.unwrap_or(sends);
        println!("{:>7.1?} {messages:>7} messages, {sends:>6} sends, then {fault:?}", started.elapsed());
        if plan.is_empty() && least_sends.is_some_and(|least| messages < least_messages || sends < least) {
            assert!(schedule.struck < most_faults, "the machine is too slow for this RATE");
            plan.extend(schedule.shuffled(Fault::brief()).into_iter().take(10));
        }
    }
    schedule.finish(&mut rig).await;
    println!("the faults are over after {:.0?}", started.elapsed());
    traffic.pass_milestones(&mut rig).await;
    rig.until("enough messages are taken", async |_| traffic.acknowledged() >= least_messages).await;
    println!("the clients stop after {:.0?}", started.elapsed());

    let verdict = traffic.finish(rig).await;
    let Schedule { struck, overlapping, .. } = schedule;
    let (figures, broken, seconds) = (&verdict.figures, verdict.broken.len(), started.elapsed().as_secs());
    println!(
        "figures: faults={struck} overlapping={overlapping} {figures} broken={broken} seconds={seconds}"
    );
    verdict.assert_kept();
    _ = std::fs::remove_dir_all(directory);
}

/// With `ONLY_FAULTS`, it strikes only those whose names hold that text. Each then strikes several times, since one
/// crash may hit only a repeat, whose loss does no harm.
#[tokio::test(flavor = "multi_thread")]
async fn the_promises_hold_through_a_short_run() {
    let mut faults = Fault::sample();
    if let Ok(only) = std::env::var("ONLY_FAULTS") {
        faults.retain(|fault| format!("{fault:?}").contains(&only));
        faults = faults.repeat(4);
    }
    let interval = Duration::from_secs(1);
    run(Run { faults, interval, messages_per_second: 40, least_messages: 1000, ..Run::default() }).await;
}

/// The faults are spread over the time that the messages take at `RATE` a second.
#[tokio::test(flavor = "multi_thread")]
#[ignore = "`make test-faults` runs it"]
async fn the_promises_hold_through_a_long_run() {
    let (faults, messages, rate) =
        (setting("FAULTS", 625), setting("MESSAGES", 250_000), setting("RATE", 1200));
    run(Run {
        layout: Layout {
            is_half_direct: true,
            drafts_expire_after: Duration::from_secs(15),
            ..Layout::default()
        },
        faults: Fault::long_run(faults as usize),
        interval: Duration::from_secs(messages.into()) / rate / faults,
        messages_per_second: rate,
        least_messages: messages as usize,
        least_sends: Some(setting("SENDS", 25_000).into()),
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "`make test-faults` runs it"]
async fn the_promises_hold_while_a_cluster_loses_its_leaders() {
    run(Run {
        layout: Layout { nats_nodes: 3, ..Layout::default() },
        faults: Fault::for_a_cluster(),
        interval: Duration::from_secs(3),
        messages_per_second: 80,
        least_messages: 2000,
        least_sends: None,
    })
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
