//! All the clients together, from their start to the checker's verdict on what they were told.

use futures_util::future::OptionFuture;

use super::{
    agents::Agents,
    checker,
    claimers::Claimers,
    evidence::{self, Evidence},
    exporter::{self, Exporter},
    rig::Rig,
    workload::Workload,
};

/// What a run must have been through for its checks to mean something, and the rows that show it.
const MILESTONES: [(&str, &str); 3] = [
    (
        "a draft is approved after a revision has overtaken a vote",
        "events vote JOIN events revision USING (key, draft) JOIN events approval USING (key, draft)
         WHERE vote.type = 'voted' AND revision.type IN ('revised', 'edited') AND approval.type = 'approved'
           AND vote.sequence < revision.sequence",
    ),
    ("a snapshot has withdrawn a draft", "events WHERE kind = 'listed' AND type = 'withdrawn'"),
    (
        "a send with a time has left",
        "events sent JOIN events edit USING (key, draft)
         WHERE sent.kind = 'delayed' AND sent.type = 'sent' AND edit.type = 'edited'",
    ),
];

pub struct Traffic {
    workload: Workload,
    claimers: Option<Claimers>,
    agents: Option<Agents>,
    exporter: Option<Exporter>,
}

pub struct Verdict {
    /// The promise, and what broke it.
    pub broken: Vec<(&'static str, String)>,
    /// What the run has done, as `name=count` for each figure.
    pub figures: String,
}

impl Traffic {
    /// Returns once every kind of work is under way.
    pub async fn start(rig: &mut Rig, seed: u64, messages_per_second: u32) -> Self {
        let workload = Workload::start(rig, seed, messages_per_second);
        if rig.runs_release {
            return Self { workload, claimers: None, agents: None, exporter: None };
        }
        let (claimers, agents, exporter) =
            (Claimers::start(rig), Agents::start(rig), Exporter::start(rig, seed));
        for (what, rows) in [
            ("drafts are being delivered", "drafts WHERE kind = 'hook' AND status = 'sent'"),
            (
                "a claim has ended",
                "events WHERE kind = 'claimed_once' AND type IN ('attempted', 'failed', 'sent')",
            ),
            ("a tool has not answered", "drafts WHERE kind = 'files' AND may_have_arrived"),
        ] {
            rig.until_there_are(what, rows).await;
        }
        Self { workload, claimers: Some(claimers), agents: Some(agents), exporter: Some(exporter) }
    }

    pub fn acknowledged(&self) -> usize {
        self.workload.0.acknowledged()
    }

    /// Waits until the rarer races have happened too.
    pub async fn pass_milestones(&self, rig: &mut Rig) {
        for (what, rows) in MILESTONES {
            rig.until_there_are(what, rows).await;
        }
        rig.until("an old tool has met a newer field, and a draft is redone", async |_| {
            let record = self.workload.0.record.lock().unwrap();
            let mut blind = record.decisions.iter().filter(|decision| decision.unseen_field().is_some());
            blind.any(|decision| decision.status == 200 || decision.answer["code"] == "not_shown")
                && record.follow_ups.iter().any(|given| given.verb == "redo" && given.status == 200)
        })
        .await;
    }

    /// Ends the workload, lets the system come to rest, and holds the record against the promises.
    pub async fn finish(self, mut rig: Rig) -> Verdict {
        let Self { workload, claimers, agents, exporter } = self;
        let finishing = tokio::spawn(async {
            let agents = OptionFuture::from(agents.map(Agents::finish));
            tokio::join!(workload.finish(), agents, OptionFuture::from(exporter.map(Exporter::finish)))
        });
        rig.until("the clients have their answers", async |_| finishing.is_finished()).await;
        let (record, tool_calls, snapshots) = finishing.await.unwrap();
        let (tool_calls, mut snapshots) = (tool_calls.unwrap_or_default(), snapshots.unwrap_or_default());
        rig.recover().await;
        exporter::read_states(&rig, &mut snapshots).await;
        // Claimers work until no send waits, and may then still have a late report to make.
        let finishing = tokio::spawn(OptionFuture::from(claimers.map(Claimers::finish)));
        rig.until("the claimers have reported", async |_| finishing.is_finished()).await;
        rig.recover().await;
        println!("at rest after {:.0?}", rig.started.elapsed());

        let claims = finishing.await.unwrap().unwrap_or_default();
        let told = Evidence { record, claims, tool_calls, snapshots, ..Evidence::default() };
        let evidence = evidence::gather(&rig, told).await;
        println!("read after {:.0?}", rig.started.elapsed());
        Verdict { broken: checker::broken_promises(&evidence), figures: checker::figures(&evidence) }
    }
}

impl Verdict {
    #[track_caller]
    pub fn assert_kept(&self) {
        let (count, examples) = (self.broken.len(), checker::one_of_each(&self.broken));
        assert!(count == 0, "{count} broken promises, such as:\n{examples}");
    }
}
