//! Reads what the guards need, and applies them. That happens in the approver's transaction under its
//! lease, so they hold for every surface and across replicas.

use std::collections::{HashMap, HashSet};

use uuid::Uuid;

use super::budgets::Budgets;
use crate::{
    config::{AutoApprove, Config},
    domain::{Actor, Command, Digest, Draft, KeyState, Pause, Refusal, RefusalCode, Time, Verb, guards},
    ledger::{Ledger, attachments, blocks, fixed_request::FixedRequest},
    store::{
        self, pauses,
        tasks::{self, JobName, NewTask},
    },
};

/// A refusal is an answer, and only a failure of the database is an error.
pub(super) type Decision = store::Result<Result<(), Refusal>>;

pub(super) struct Gate<'a> {
    pub config: &'a Config,
    pub pauses: Vec<Pause>,
    /// This transaction's own changes to blocks. Only the leading approver makes any.
    pub known_blocks: HashMap<Digest, bool>,
    /// The drafts, each with its revision, that are known to go to nobody who is blocked.
    pub unblocked: HashSet<(Uuid, i32)>,
    budgets: Budgets,
    /// The tasks of approvals, which are saved together.
    deliveries: Vec<NewTask<'a>>,
}

impl<'a> Gate<'a> {
    /// The lease orders approvers, so a batch that changes no pause shares their lock with the senders.
    pub async fn open(config: &'a Config, ledger: &mut Ledger, changes_pauses: bool) -> store::Result<Self> {
        let pauses = pauses::lock(ledger.db(), changes_pauses).await?;
        Ok(Self {
            config,
            pauses,
            known_blocks: HashMap::new(),
            unblocked: HashSet::new(),
            budgets: Budgets::default(),
            deliveries: Vec::new(),
        })
    }

    /// Reads the blocks and budgets of a batch's approvals together. Each comes with its draft's key.
    pub async fn prepare(
        &mut self,
        ledger: &mut Ledger,
        approvals: &[(Digest, &Command)],
    ) -> store::Result<()> {
        let (mut revisions, mut recipients, mut uses) = (Vec::new(), Vec::new(), Vec::new());
        for (key, command) in approvals {
            let Some(draft) = ledger.record(*key).pending().filter(|draft| draft.id == command.draft) else {
                continue;
            };
            revisions.push((draft.id, draft.revision));
            recipients.push(blocks::recipient_keys(draft));
            uses.extend(self.config.kind(&draft.kind).budgets.for_approving(draft));
            uses.extend(self.rule_named(&command.by).map(AutoApprove::budget));
        }
        let blocked = blocks::any_blocked(ledger.db(), &recipients).await?;
        self.unblocked.extend(
            revisions
                .into_iter()
                .zip(blocked)
                .filter(|(_, is_blocked)| !is_blocked)
                .map(|(revision, _)| revision),
        );
        let now = ledger.now;
        self.budgets.prepare(ledger.db(), &uses, now).await
    }

    /// Must come before the commit.
    pub async fn save(&mut self, ledger: &mut Ledger) -> store::Result<()> {
        self.budgets.save(ledger.db()).await?;
        self.save_deliveries(ledger).await
    }

    /// Must come before anything that reads delivery tasks.
    pub async fn save_deliveries(&mut self, ledger: &mut Ledger) -> store::Result<()> {
        tasks::add(ledger.db(), JobName::Deliver, &std::mem::take(&mut self.deliveries)).await
    }

    pub async fn set_paused(
        &mut self,
        ledger: &mut Ledger,
        kind: Option<&str>,
        by: &Actor,
        is_paused: bool,
        given_at: Time,
    ) -> Decision {
        let now = ledger.now;
        match is_paused {
            true => pauses::pause(ledger.db(), kind, &by.to_string(), now, given_at).await?,
            false => pauses::resume(ledger.db(), kind, given_at).await?,
        }
        self.pauses = pauses::all(ledger.db()).await?;
        Ok(Ok(()))
    }

    pub async fn decide(
        &mut self,
        ledger: &mut Ledger,
        key: Digest,
        kind_name: &'a str,
        command: &Command,
    ) -> Decision {
        if let Some(draft) = ledger.record(key).pending_mut(command.draft) {
            self.config.recount(draft);
        }
        if let Err(refusal) = self.check_arguments(ledger, key, command).await? {
            return Ok(Err(refusal));
        }
        let mut command = match attachments::measure_edit(ledger.db(), command).await? {
            Ok(measured) => measured,
            Err(cause) => return Ok(Err(RefusalCode::Invalid.because(cause))),
        };
        let prepared = match command.verb {
            Verb::Approve => return self.approve(ledger, key, kind_name, &command).await,
            Verb::Cancel => self.prepare_cancel(ledger, key, command.draft).await?,
            Verb::Retry => self.prepare_retry(ledger, key, command.draft).await?,
            Verb::Sent => self.prepare_sent(ledger, key, command.draft).await?,
            Verb::Failed => {
                if self.is_overruling_attempt(ledger, &command).await? {
                    command.to_mut().may_have_arrived = true;
                }
                Ok(())
            }
            Verb::Redo => {
                command.to_mut().new_draft = Uuid::now_v7();
                Ok(())
            }
            _ => Ok(()),
        };
        let (policy, now) = (&self.config.kind(kind_name).policy, ledger.now);
        Ok(prepared.and_then(|()| ledger.record(key).decide(&command, policy, now)))
    }

    async fn approve(
        &mut self,
        ledger: &mut Ledger,
        key: Digest,
        kind_name: &'a str,
        command: &Command,
    ) -> Decision {
        let (kind, now) = (self.config.kind(kind_name), ledger.now);
        let record = ledger.record(key);
        let admitted = record.preview_approval(command, &kind.policy, now).and_then(|draft| {
            self.require_standing(&draft)?;
            // A vote meets every guard that the last one will, and takes nothing.
            let draft = Draft { decided_by: Some(command.by.to_string()), ..draft };
            let request = kind
                .destination
                .as_deref()
                .map(|destination| FixedRequest::new(destination, &draft))
                .transpose()?;
            let rule = self.rule_behind(command, &draft, &record.state)?;
            guards::require_unpaused(&self.pauses, kind_name)?;
            let mut budgets = kind.budgets.for_approving(&draft);
            budgets.extend(rule.map(AutoApprove::budget));
            Ok((request, budgets, draft))
        });
        let (request, budgets, draft) = match admitted {
            Ok(admitted) => admitted,
            Err(refusal) => return Ok(Err(refusal)),
        };
        if let Some(refusal) = self.refusal_if_blocked(ledger, &draft).await? {
            return Ok(Err(refusal));
        }
        if let Some(cause) = attachments::lost(ledger.db(), &draft).await? {
            return Ok(Err(RefusalCode::Invalid.because(cause)));
        }
        if let Some(refusal) = self.budgets.refusal(ledger.db(), &budgets, now).await? {
            return Ok(Err(refusal));
        }
        let record = ledger.record(key);
        if let Err(refusal) = record.decide(command, &kind.policy, now) {
            return Ok(Err(refusal));
        }
        if record.pending_mut(command.draft).is_some() {
            return Ok(Ok(()));
        }
        if let Some((request, send)) =
            request.zip(record.last_event().and_then(|event| event.send(&self.config.prefix)))
        {
            let input = Some(request.into_task_input(&send));
            // It becomes due once the broker holds the send.
            self.deliveries.push(NewTask { draft: command.draft, lane: kind_name, delay: None, input });
        }
        self.budgets.spend(&budgets, now);
        Ok(Ok(()))
    }

    /// `review` may have vouched for the voter under an earlier config.
    fn require_standing(&self, voted: &Draft) -> Result<(), Refusal> {
        let Some(quorum) = &voted.quorum else { return Ok(()) };
        let mut recounted = voted.clone();
        self.config.recount(&mut recounted);
        match recounted.quorum.as_ref() == Some(quorum) {
            true => Ok(()),
            false => {
                Err(RefusalCode::NotEligible.because("the config no longer lets this person approve it"))
            }
        }
    }

    fn rule_named(&self, actor: &Actor) -> Option<&'a AutoApprove> {
        self.config.auto_approve.iter().find(|rule| matches!(actor, Actor::Rule(_)) && rule.actor() == *actor)
    }

    /// The rule is asked again, since a tie or a new config may have come after it gave its command.
    fn rule_behind(
        &self,
        command: &Command,
        draft: &Draft,
        key: &KeyState,
    ) -> Result<Option<&'a AutoApprove>, Refusal> {
        if !matches!(command.by, Actor::Rule(_)) {
            return Ok(None);
        }
        let rule = self.rule_named(&command.by).filter(|rule| rule.admits(draft, key));
        rule.map(Some)
            .ok_or_else(|| RefusalCode::NeedsPerson.because("no rule of this name admits the draft"))
    }
}
