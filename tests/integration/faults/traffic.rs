//! All the clients together, from their start to the checker's verdict on what they were told.

use futures_util::future::OptionFuture;

use super::{agents::Agents, checker, claimers::Claimers, evidence, rig::Rig, workload::Workload};

pub struct Traffic {
    workload: Workload,
    claimers: Option<Claimers>,
    agents: Option<Agents>,
}

pub struct Verdict {
    /// The promise, and what broke it.
    pub broken: Vec<(&'static str, String)>,
}

impl Traffic {
    /// Returns once every kind of work is under way.
    pub async fn start(rig: &mut Rig, seed: u64, messages_per_second: u32) -> Self {
        let workload = Workload::start(rig, seed, messages_per_second);
        if !rig.has_quorums {
            return Self { workload, claimers: None, agents: None };
        }
        let (claimers, agents) = (Claimers::start(rig), Agents::start(rig));
        rig.until("drafts are being delivered", async |rig| !rig.destination.calls().is_empty()).await;
        for (what, rows) in [
            (
                "a claim has ended",
                "events WHERE kind = 'claimed_once' AND type IN ('attempted', 'failed', 'sent')",
            ),
            ("a tool has not answered", "drafts WHERE kind = 'files' AND may_have_arrived"),
        ] {
            rig.until(what, async |rig| rig.system.count(rows).await > 0).await;
        }

        Self { workload, claimers: Some(claimers), agents: Some(agents) }
    }

    pub fn acknowledged(&self) -> usize {
        self.workload.acknowledged()
    }

    /// Ends the workload, lets the system come to rest, and holds the record against the promises.
    pub async fn finish(self, mut rig: Rig) -> Verdict {
        let Self { workload, claimers, agents } = self;
        let finishing = tokio::spawn(async {
            tokio::join!(workload.finish(), OptionFuture::from(agents.map(Agents::finish)))
        });
        rig.until("the clients have their answers", async |_| finishing.is_finished()).await;
        rig.recover().await;
        // Claimers work until no send waits, and may then still have a late report to make.
        let mut claims = Vec::new();
        if let Some(claimers) = claimers {
            let finishing = tokio::spawn(claimers.finish());
            rig.until("the claimers have reported", async |_| finishing.is_finished()).await;
            rig.recover().await;
            claims = finishing.await.unwrap();
        }

        let (record, tool_calls) = finishing.await.unwrap();
        let evidence = evidence::gather(&rig, record, claims, tool_calls.unwrap_or_default()).await;
        println!("{}", evidence.summary());
        Verdict { broken: checker::broken_promises(&evidence) }
    }
}

impl Verdict {
    #[track_caller]
    pub fn assert_kept(&self) {
        let Self { broken } = self;
        assert!(
            broken.is_empty(),
            "{} broken promises, such as:\n{}",
            broken.len(),
            checker::one_of_each(broken)
        );
    }
}
