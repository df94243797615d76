//! Holds proposals and drafts against the recipients who are blocked.

use std::{borrow::Cow, collections::HashSet};

use crate::{
    domain::{Digest, Draft, Proposal, Recipient, Refusal, RefusalCode},
    store::{self, Db, blocks},
};

/// The blocked recipients that a batch of proposals names. They are read without a lock, since a draft that
/// slips past a new block still cannot be approved.
pub(super) struct Blocks(HashSet<Digest>);

impl Blocks {
    pub async fn load(db: &mut Db, proposals: &[&Proposal]) -> store::Result<Self> {
        let named = proposals.iter().flat_map(|proposal| Recipient::of(&proposal.content));
        let keys: HashSet<Digest> = named.map(|recipient| recipient.key()).collect();
        Ok(Self(blocks::among(db, &Vec::from_iter(keys)).await?))
    }

    pub fn mark(&self, proposal: &mut Cow<'_, Proposal>) {
        let is_blocked = |recipient: &Recipient| self.0.contains(&recipient.key());
        if !self.0.is_empty() && Recipient::of(&proposal.content).iter().any(is_blocked) {
            proposal.to_mut().is_blocked = true;
        }
    }
}

pub fn recipient_keys(draft: &Draft) -> Vec<Digest> {
    Recipient::among([&draft.to, &draft.cc, &draft.bcc]).iter().map(Recipient::key).collect()
}

/// Says of each list of recipients whether one of them is blocked, with one query for all.
pub async fn any_blocked(db: &mut Db, lists: &[Vec<Digest>]) -> store::Result<Vec<bool>> {
    let blocked = blocks::among(db, &lists.concat()).await?;
    Ok(lists.iter().map(|keys| keys.iter().any(|key| blocked.contains(key))).collect())
}

/// Refuses a draft that goes to a blocked recipient. Only those of whom `known` says nothing are looked up.
pub async fn refusal_of(
    db: &mut Db,
    draft: &Draft,
    known: impl Fn(Digest) -> Option<bool>,
) -> store::Result<Option<Refusal>> {
    let named = Recipient::among([&draft.to, &draft.cc, &draft.bcc]);
    let unknown = Vec::from_iter(named.iter().map(Recipient::key).filter(|key| known(*key).is_none()));
    let stored = blocks::among(db, &unknown).await?;
    let blocked = named.iter().find(|one| known(one.key()).unwrap_or_else(|| stored.contains(&one.key())));
    Ok(blocked.map(|one| RefusalCode::Blocked.because(format!("the recipient {} is blocked", one.as_str()))))
}
