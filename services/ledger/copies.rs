//! Keeps a copy in the COPIES stream of what no event holds: files, where cards are, and the use of budgets for
//! model calls. A change puts a name in an outbox. Whoever takes the name makes the broker hold what the database
//! holds then, which may be nothing, so pruning and erasing need no code of their own.

use std::time::Duration;

use anyhow::ensure;
use bytes::Bytes;
use serde::Serialize;
use tokio::sync::Semaphore;

use crate::{
    broker::{Broker, Outgoing},
    contract::Stream,
    domain::{Digest, json},
    store::{
        Db, Store,
        copies::{self, FileCopy, Original},
        files,
    },
};

const WRITERS_PATIENCE: Duration = Duration::from_secs(3);
/// Each copy holds a connection to Postgres while it waits for the broker.
const WRITERS_AT_ONCE: usize = 3;

/// Lets a writer copy what it has just committed. If that fails or takes long, a projector does it later.
pub async fn try_now(store: &Store, broker: &Broker, original: Original) {
    static PLACES: Semaphore = Semaphore::const_new(WRITERS_AT_ONCE);
    let copy = async {
        let _place = PLACES.acquire().await?;
        broker.existing_stream(Stream::Copies).await?;
        make(store, broker, original).await
    };
    _ = tokio::time::timeout(WRITERS_PATIENCE, copy).await;
}

/// Brings one copy up to date, if it is in the outbox.
pub async fn make(store: &Store, broker: &Broker, original: Original) -> anyhow::Result<()> {
    let mut transaction = store.begin().await?;
    let db = &mut *transaction;
    let Some(generation) = copies::lock(db, original).await? else { return Ok(()) };
    let subject = broker.names.copy(original);
    match original {
        Original::Budget(budget) => put_json(broker, subject, &copies::uses(db, budget).await?).await?,
        Original::Card(draft) => match copies::card(db, draft).await? {
            Some(card) => put_json(broker, subject, &card).await?,
            None => {
                if let Some(message) = broker.last_message(Stream::Copies, &subject).await? {
                    broker.delete_message(Stream::Copies, message.seq).await?;
                }
            }
        },
        Original::File(sha256) => match copies::file(db, sha256).await? {
            Some(file) => put_file(db, broker, sha256, &file).await?,
            None => erase_file(broker, subject).await?,
        },
    }
    copies::finish(db, original, generation).await?;
    Ok(transaction.commit().await?)
}

pub fn chunk_subject(broker: &Broker, sha256: Digest, number: i32) -> String {
    format!("{}.{number}", broker.names.copy(Original::File(sha256)))
}

async fn put(broker: &Broker, subject: String, payload: Bytes) -> anyhow::Result<()> {
    broker.publish(&Outgoing { subject, payload, ..Outgoing::default() }).await?;
    Ok(())
}

async fn put_json(broker: &Broker, subject: String, value: &(impl Serialize + Sync)) -> anyhow::Result<()> {
    put(broker, subject, json::to_string(value).into()).await
}

/// The file's own message comes after its chunks, so it shows that they are all there.
async fn put_file(db: &mut Db, broker: &Broker, sha256: Digest, file: &FileCopy) -> anyhow::Result<()> {
    let subject = broker.names.copy(Original::File(sha256));
    if broker.last_message(Stream::Copies, &subject).await?.is_none() {
        let (mut number, mut size) = (0, 0);
        while let Some(bytes) = files::chunk(db, file.id, number).await? {
            size += bytes.len() as u64;
            let chunk = chunk_subject(broker, sha256, number);
            // The bytes of a message that is replaced could no longer be overwritten by an erasure.
            if broker.last_message(Stream::Copies, &chunk).await?.is_none() {
                put(broker, chunk, bytes.into()).await?;
            }
            number += 1;
        }
        ensure!(size == file.size, "the file {sha256} is not whole in the database");
    }
    put_json(broker, subject, file).await
}

async fn erase_file(broker: &Broker, subject: String) -> anyhow::Result<()> {
    for subjects in [subject.clone(), subject + ".*"] {
        while let Some(message) = broker.peek_next(Stream::Copies, &subjects, 1).await? {
            broker.erase_message(Stream::Copies, message.sequence).await?;
        }
    }
    Ok(())
}
