//! Ties a draft's attachments to their stored files.

use std::{borrow::Cow, collections::HashMap};

use uuid::Uuid;

use super::fixed_request::MailFile;
use crate::{
    domain::{Actor, Attachment, Command, Digest, Draft, Event, EventData, Proposal},
    store::{
        self, Db,
        files::{self, StoredFile},
    },
};

/// The stored files that a batch of proposals names. It holds `None` in `check`, which uploads nothing.
pub(super) struct ProposedFiles(Option<HashMap<Digest, StoredFile>>);

impl ProposedFiles {
    pub async fn load(db: &mut Db, proposals: &[&Proposal], is_trial: bool) -> store::Result<Self> {
        if is_trial {
            return Ok(Self(None));
        }
        let named: Vec<Attachment> =
            proposals.iter().flat_map(|proposal| proposal.content.attachments.clone()).collect();
        Ok(Self(Some(files::lock(db, &named).await?.into_iter().map(|file| (file.sha256, file)).collect())))
    }

    /// Gives the proposal with the sizes of its files. Knowing a hash is not enough to attach another source's.
    pub fn measure<'a>(&self, proposal: &'a Proposal) -> Result<Cow<'a, Proposal>, String> {
        let Some(stored) = self.0.as_ref().filter(|_| !proposal.content.attachments.is_empty()) else {
            return Ok(Cow::Borrowed(proposal));
        };
        let (uploader, mut measured) = (Actor::Source(proposal.source.clone()).to_string(), proposal.clone());
        Attachment::measure(&mut measured.content.attachments, &proposal.source, |sha256| {
            stored.get(&sha256).filter(|file| file.uploaders.contains(&uploader)).map(|file| file.size)
        })?;
        Ok(Cow::Owned(measured))
    }
}

/// Gives the command with the sizes of the files that it attaches. Each must be one that the draft has held,
/// or that the giver has uploaded.
pub async fn measure_edit<'a>(
    db: &mut Db,
    command: &'a Command,
) -> store::Result<Result<Cow<'a, Command>, String>> {
    let Some(mut attachments) = command.changes.attachments.clone() else {
        return Ok(Ok(Cow::Borrowed(command)));
    };
    let (stored, held) = (files::lock(db, &attachments).await?, files::held_by(db, command.draft).await?);
    let giver = command.by.to_string();
    let measured = Attachment::measure(&mut attachments, &giver, |sha256| {
        let file = stored.iter().find(|file| file.sha256 == sha256)?;
        (held.contains(&sha256) || file.uploaders.contains(&giver)).then_some(file.size)
    });
    let mut command = command.clone();
    command.changes.attachments = Some(attachments);
    Ok(measured.map(|()| Cow::Owned(command)))
}

/// Keeps the files that the events name for as long as their drafts are kept.
pub(super) async fn keep(db: &mut Db, events: &[Event]) -> store::Result<()> {
    let held = Vec::from_iter(events.iter().flat_map(|event| named_by(&event.data)));
    files::attach(db, &held).await
}

/// Gives each of the event's files with the id of its draft.
pub fn named_by(event: &EventData) -> Vec<(Uuid, Digest)> {
    let Some(draft) = &event.draft else { return Vec::new() };
    let tied = event.tie.iter().flat_map(|tie| &tie.attachments);
    draft.attachments.iter().chain(tied).map(|attachment| (draft.id, attachment.sha256)).collect()
}

/// Names the first of the draft's files that is no longer stored.
pub async fn lost(db: &mut Db, draft: &Draft) -> store::Result<Option<String>> {
    let stored = files::find(db, &draft.attachments).await?;
    let is_lost = |attachment: &&Attachment| stored.iter().all(|file| file.sha256 != attachment.sha256);
    Ok(draft.attachments.iter().find(is_lost).map(Attachment::why_lost))
}

/// Reads the files whole, and checks each against the hash that was approved.
pub async fn read(db: &mut Db, attachments: &[Attachment]) -> store::Result<Result<Vec<MailFile>, String>> {
    let (stored, mut read) = (files::find(db, attachments).await?, Vec::new());
    for attachment in attachments {
        let Some(file) = stored.iter().find(|file| file.sha256 == attachment.sha256) else {
            return Ok(Err(attachment.why_lost()));
        };
        let (mut bytes, mut number) = (Vec::with_capacity(file.size as usize), 0);
        while let Some(chunk) = files::chunk(db, file.id, number).await? {
            bytes.extend(chunk);
            number += 1;
        }
        if Digest::of_concatenation(&[&bytes]) != attachment.sha256 {
            // Otherwise a new upload would be taken for a copy of this one, and be dropped.
            files::remove(db, file.id).await?;
            return Ok(Err(attachment.why_lost()));
        }
        read.push(MailFile { attachment: attachment.clone(), bytes });
    }
    Ok(Ok(read))
}
