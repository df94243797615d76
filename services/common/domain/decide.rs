//! What a command does to a draft. Every surface gets its refusals from here.

use super::{
    Action, Changes, Command, Content, Draft, EventType, KeyRecord, Policy, Refusal, RefusalCode, Status,
    Time, key::LastDecision, record::Cause,
};

impl KeyRecord {
    /// A refused command records nothing, except the expiry that it may have noticed.
    pub fn decide(&mut self, command: &Command, policy: &Policy, now: Time) -> Result<(), Refusal> {
        self.expire_if_due(now);
        let draft =
            self.draft(command.draft).ok_or_else(|| RefusalCode::NotFound.because("no such draft"))?.clone();
        let cause = Cause { by: Some(&command.by), ..Cause::default() };
        match &command.action {
            Action::Approve(changes) => {
                let edited = edit(&draft, changes)?;
                require_open(&draft, command)?;
                if edited.as_ref().unwrap_or(&draft).body.is_none() {
                    return Err(RefusalCode::NotWritten.because("the draft has no body yet"));
                }
                if let Some(edited) = &edited {
                    self.record(EventType::Edited, Some(edited.clone()), cause, now);
                }
                let approved = self.close(edited.unwrap_or(draft), Status::Approved, command, now);
                self.record(EventType::Approved, Some(approved), cause, now);
            }
            Action::Reject { reason } => {
                require_open(&draft, command)?;
                let mut rejected = self.close(draft, Status::Rejected, command, now);
                rejected.reason.clone_from(reason);
                self.record(
                    EventType::Rejected,
                    Some(rejected),
                    Cause { reason: reason.as_deref(), ..cause },
                    now,
                );
            }
            Action::Edit(changes) => {
                let edited = edit(&draft, changes)?;
                require_open(&draft, command)?;
                if edited.is_some() {
                    self.record(EventType::Edited, edited, cause, now);
                }
            }
            Action::Write { body } => {
                let mut written = revised(&draft, Content { body: Some(body.clone()), ..draft.content() })?;
                require_open(&draft, command)?;
                if draft.body.is_some() {
                    return Err(RefusalCode::AlreadyWritten.because("the draft already has a body"));
                }
                written.written = true;
                self.record(EventType::Written, Some(written), cause, now);
            }
            Action::Reopen => {
                self.require_reopenable(&draft)?;
                require_revision(&draft, command)?;
                let reopened =
                    Draft { status: Status::Pending, expires_at: now + policy.expires_after, ..draft };
                self.record(EventType::Reopened, Some(reopened), cause, now);
            }
        }
        Ok(())
    }

    /// Forgets the mark and any final withdrawal. The drafts stay as they are.
    pub fn reset(&mut self, by: &str, now: Time) -> Result<(), Refusal> {
        if self.state.sequence == 0 {
            return Err(RefusalCode::NotFound.because("no such key"));
        }
        (self.state.mark, self.state.closed) = (None, false);
        self.state.seen_at_mark.clear();
        self.record(EventType::Reset, None, Cause { by: Some(by), ..Cause::default() }, now);
        Ok(())
    }

    fn close(&mut self, draft: Draft, status: Status, command: &Command, now: Time) -> Draft {
        self.state.last_decision = Some(LastDecision { at: now, content: draft.proposed });
        Draft { status, decided_by: Some(command.by.clone()), decided_at: Some(now), reason: None, ..draft }
    }

    fn require_reopenable(&self, draft: &Draft) -> Result<(), Refusal> {
        if draft.status != Status::Expired {
            let detail = format!("only an expired draft can be reopened, and this one is {}", draft.status);
            return Err(RefusalCode::NotExpired.because(detail));
        }
        if self.state.latest_draft != Some(draft.id) || self.state.superseded {
            let detail = "its source has sent a newer version or a withdrawal since it expired";
            return Err(RefusalCode::Superseded.because(detail));
        }
        Ok(())
    }
}

fn require_open(draft: &Draft, command: &Command) -> Result<(), Refusal> {
    match draft.status {
        Status::Pending => require_revision(draft, command),
        Status::Expired => Err(RefusalCode::Expired.because("the draft has expired")),
        status => Err(RefusalCode::NotPending.because(format!("the draft is already {status}"))),
    }
}

fn require_revision(draft: &Draft, command: &Command) -> Result<(), Refusal> {
    if draft.revision != command.revision {
        let detail = format!("the draft is at revision {}, not {}", draft.revision, command.revision);
        return Err(RefusalCode::StaleRevision.because(detail));
    }
    Ok(())
}

/// The draft after a reviewer's changes, unless they change nothing.
fn edit(draft: &Draft, changes: &Changes) -> Result<Option<Draft>, Refusal> {
    let content = changes.applied_to(draft.content());
    if content == draft.content() {
        return Ok(None);
    }
    let written = draft.written && content.body == draft.body;
    Ok(Some(Draft { edited: true, written, ..revised(draft, content)? }))
}

fn revised(draft: &Draft, content: Content) -> Result<Draft, Refusal> {
    content
        .check(&draft.entity, &draft.scope)
        .map_err(|(field, message)| RefusalCode::Invalid.because(format!("{field}: {message}")))?;
    let mut revised = draft.clone();
    revised.revise(content);
    Ok(revised)
}
