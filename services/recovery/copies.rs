//! Brings back files, cards and the use of budgets for model calls from the COPIES stream.

use std::{collections::BTreeSet, time::Duration};

use futures_util::TryStreamExt;
use uuid::Uuid;

use crate::{
    broker::Broker,
    config::Config,
    contract::{Names, Stream},
    domain::{Digest, Time},
    ledger::copies::chunk_subject,
    store::{
        self, Db,
        copies::{self, FileCopy, Original, Uses},
        files::{self, StoredFile},
        restored_spending,
        tasks::{self, JobName, NewTask},
    },
    support::terminal::progress,
};

#[derive(Default)]
pub(super) struct Copied {
    /// How many files the database lacked.
    pub files: u64,
    /// Each card's draft, and when it was copied.
    cards: Vec<(Uuid, Time)>,
}

/// Must come before the restore prunes or erases again, so that it reaches these too.
pub(super) async fn restore(db: &mut Db, broker: &Broker, warn: impl Fn(String)) -> anyhow::Result<Copied> {
    let mut copied = Copied::default();
    let Some(stream) = broker.stream_info(Stream::Copies).await? else {
        warn(
            "The broker has no copies, so files, cards and model calls stay as the database has them.".into(),
        );
        return Ok(copied);
    };
    let (mut begun, mut whole) = (BTreeSet::new(), BTreeSet::new());
    let (mut messages, progress) =
        (broker.scan(Stream::Copies, stream.state.sequences()), progress("copies read"));
    while let Some(message) = messages.try_next().await? {
        progress.inc(1);
        let Ok(original) = Names::split(&message.subject).1.parse::<Original>() else { continue };
        match original {
            Original::Card(draft) => {
                let Some(card) = message.json() else { continue };
                copies::restore_card(db, draft, &card).await?;
                copied.cards.push((draft, message.time));
            }
            Original::Budget(budget) => restore_uses(db, budget, message.json().unwrap_or_default()).await?,
            Original::File(_) if message.subject != broker.names.copy(original) => _ = begun.insert(original),
            Original::File(sha256) => {
                begun.insert(original);
                let Some(file) = message.json::<FileCopy>() else { continue };
                let is_new = copies::file(db, sha256).await?.is_none();
                if is_new && !restore_bytes(db, broker, sha256, &file).await? {
                    warn(format!("The copy of the file {sha256} is damaged, so it must be uploaded again."));
                    continue;
                }
                copies::restore_uploads(db, sha256, &file, is_new).await?;
                copied.files += u64::from(is_new);
                whole.insert(original);
            }
        }
    }
    progress.finish_and_clear();
    // What came from the broker need not go back. A part of a file is completed, or else removed.
    copies::forget_own(db).await?;
    copies::queue(db, &Vec::from_iter(&begun - &whole)).await?;
    Ok(copied)
}

async fn restore_uses(db: &mut Db, budget: Digest, uses: Vec<Uses>) -> store::Result<()> {
    let Some(last) = uses.iter().map(|uses| uses.spent_at).max() else { return Ok(()) };
    if restored_spending::clear_if_older(db, budget, last).await? {
        restored_spending::add(db, &Vec::from_iter(uses.into_iter().map(|uses| (budget, uses)))).await?;
    }
    Ok(())
}

/// Returns false, and stores nothing, unless the chunks have the file's hash.
async fn restore_bytes(
    db: &mut Db,
    broker: &Broker,
    sha256: Digest,
    file: &FileCopy,
) -> anyhow::Result<bool> {
    let mut chunks = Vec::new();
    while let Some(chunk) =
        broker.last_message(Stream::Copies, &chunk_subject(broker, sha256, chunks.len() as i32)).await?
    {
        chunks.push(chunk.data);
    }
    if Digest::of_concatenation(&Vec::from_iter(chunks.iter().map(Vec::as_slice))) != sha256 {
        return Ok(false);
    }
    // A backup may hold the beginning of this upload under its old id.
    let id = Uuid::now_v7();
    for (number, bytes) in (0..).zip(&chunks) {
        files::add_chunk(db, id, number, bytes).await?;
    }
    files::finish(db, &StoredFile { id, sha256, size: file.size, uploaders: Vec::new() }).await?;
    Ok(true)
}

impl Copied {
    /// Has the notifier look at the cards whose update or reminder went with the database. It calls Slack only
    /// for one that no longer shows its draft.
    pub async fn check_cards(&self, db: &mut Db, config: &Config) -> store::Result<()> {
        copies::drop_cards_without_draft(db).await?;
        let drafts = copies::cards_to_check(db, &self.cards).await?;
        let checks = Vec::from_iter(drafts.iter().filter_map(|draft| {
            let lane = config.notify_of(&draft.kind, &draft.scope)?.slack.as_deref()?;
            Some(NewTask { draft: draft.id, lane, delay: Some(Duration::ZERO), input: None })
        }));
        tasks::add(db, JobName::Notify, &checks).await
    }
}
