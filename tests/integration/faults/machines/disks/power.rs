//! The servers' machines lose power, one at a time and together with the services.

use std::{path::Path, time::Duration};

use rand::{RngExt, SeedableRng, rngs::StdRng};

use super::{Disks, shipped_settings};
use crate::{
    faults::{
        machines::{kill_at_once, restart_postgres, setting, start_traffic, until_work_goes_on},
        rig::Rig,
        traffic::Verdict,
    },
    support::*,
};

#[derive(Debug, Clone, Copy, PartialEq)]
enum Cut {
    Nats,
    /// Postgres has been out of reach for a moment, so only the broker holds what was last acknowledged.
    NatsWithBacklog,
    Postgres,
    Everything,
}

const CUTS: [Cut; 4] = [Cut::NatsWithBacklog, Cut::Postgres, Cut::Everything, Cut::Nats];

impl Cut {
    async fn strike(self, rig: &mut Rig, disks: &Disks) {
        let (strikes_nats, strikes_postgres) =
            (self != Self::Postgres, matches!(self, Self::Postgres | Self::Everything));
        if self == Self::NatsWithBacklog {
            rig.to_postgres.set_stalled(true);
            rig.let_pass(Duration::from_secs(1)).await;
        }
        if strikes_nats {
            kill_at_once(&mut rig.system.nats_server);
        }
        if strikes_postgres {
            kill_at_once(rig.system.postgres.as_mut().unwrap());
        }
        if self == Self::Everything {
            rig.replicas.iter_mut().for_each(|replica| replica.kill());
        }
        if strikes_nats {
            disks.nats.lose_power().await;
            rig.system.nats_server.start().unwrap();
        }
        if strikes_postgres {
            disks.postgres.lose_power().await;
            restart_postgres(rig).await;
        }
        rig.to_postgres.set_stalled(false);
    }
}

/// Their events leave in batches, both now and when they expire a moment later.
async fn propose_many(rig: &Rig) {
    let proposals = Vec::from_iter((0..40).map(|_| of_kind("brief", &uuid::Uuid::new_v4().to_string())));
    let url = format!("{}/v1/intake/crm", rig.urls("intake")[0]);
    _ = rig.system.http.post(url).bearer_auth(CRM).json(&proposals).send().await;
}

async fn cut_power(jetstream: &[&str], admin: impl AsyncFnOnce(&Path, &str)) -> Verdict {
    let (disks, mut rig) = Disks::start(jetstream).await;
    let traffic = start_traffic(&mut rig).await;
    disks.nats.sync();
    let mut random = StdRng::seed_from_u64(setting("SEED", 1));
    for cut in CUTS.into_iter().cycle().take(setting("CUTS", 8) as usize) {
        rig.let_pass(Duration::from_millis(random.random_range(500..1500))).await;
        propose_many(&rig).await;
        tokio::time::sleep(Duration::from_millis(random.random_range(0..600))).await;
        println!("{cut:?}");
        cut.strike(&mut rig, &disks).await;
        until_work_goes_on(&mut rig, &traffic).await;
    }
    let review = rig.urls("review").remove(0);
    tokio::select! {
           verdict = traffic.finish(rig) => {
    println!("{}", verdict.figures);
    verdict
    }
           () = admin(disks.directory.path(), &review) => unreachable!("the admin stays"),
       }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "it mounts disks, so `make test-power` runs it"]
async fn p7_the_promises_hold_through_power_cuts() {
    cut_power(&shipped_settings(), async |_, _| std::future::pending().await).await.assert_kept();
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "it mounts disks, so `make test-power` runs it"]
async fn p7_the_same_cuts_lose_messages_of_a_broker_that_does_not_sync() {
    let mut settings = shipped_settings();
    settings.retain(|line| !line.contains("sync_interval"));
    // Sends that the broker lost are held, and the system would never come to rest.
    let release_held = async |home: &Path, review: &str| loop {
        let mut command = draftgate(home);
        command.args(["release", "--all"]).envs([("DRAFTGATE_URL", review), ("DRAFTGATE_TOKEN", ADMIN)]);
        Output::of(command, "").await;
        tokio::time::sleep(Duration::from_secs(1)).await;
    };
    let broken = cut_power(&settings, release_held).await.broken;
    let lost = broken.iter().filter(|(_, how)| how.contains("and has no outcome")).count();
    println!("{lost} acknowledged messages were lost, among {} broken promises", broken.len());
    assert!(lost > 0, "the cuts lost nothing, so they prove nothing");
}
