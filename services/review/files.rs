//! Uploads and downloads. Both pass a file through in chunks, and hold no connection between two of them.

use std::{sync::Arc, time::Duration};

use axum::{
    Json,
    body::{Body, HttpBody},
    extract::{Path, rejection::PathRejection},
    http::{HeaderMap, StatusCode, header},
    response::{IntoResponse, Response},
};
use futures_util::{StreamExt, stream};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use sha2::{Digest as _, Sha256};
use tokio::{sync::Semaphore, time::timeout};
use uuid::Uuid;

use super::{Review, State};
use crate::{
    contract::Uploaded,
    domain::{Actor, Attachment, Digest, Draft, FieldError, Role, Status, Transport, limits},
    ledger::copies,
    server::auth::Caller,
    store::{
        self, Store,
        copies::Original,
        drafts,
        files::{self, CHUNK_BYTES, StoredFile},
    },
    support::http::Problem,
};

const MOST_UPLOADS: usize = 32;
/// It leaves time to store the file within the limit on any answer.
const UPLOAD_TIMEOUT: Duration = Duration::from_secs(55);
const DISCARD_TIMEOUT: Duration = Duration::from_secs(2);

pub(super) async fn upload(
    review: State,
    caller: Caller,
    headers: HeaderMap,
    body: Body,
) -> Result<Json<Uploaded>, Problem> {
    static PLACES: Semaphore = Semaphore::const_new(MOST_UPLOADS);
    let (id, declared, mut pieces) = (Uuid::now_v7(), body.size_hint().lower(), body.into_data_stream());
    let stored = async {
        let uploaders = match caller.visibility().sources() {
            Some(sources) => sources.iter().map(|name| Actor::Source(name.clone()).to_string()).collect(),
            None => vec![caller.require_person(Role::Reviewer)?.name.clone()],
        };
        require_bare_bytes(&headers)?;
        require_within_limit(declared)?;
        let _place = PLACES.try_acquire().map_err(|_| Problem::overloaded(MOST_UPLOADS, "uploads"))?;
        let mut upload = Upload { id, hasher: Sha256::new(), size: 0, chunks: 0, rest: Vec::new() };
        let receive = async {
            while let Some(piece) = pieces.next().await {
                let cut_short =
                    |_| Problem::new(StatusCode::BAD_REQUEST, "bad_request", "the body was cut short");
                upload.add(&review.store, &piece.map_err(cut_short)?).await?;
            }
            Ok(())
        };
        let received = timeout(UPLOAD_TIMEOUT, receive).await.unwrap_or_else(|_| {
            let detail = format!("the file did not arrive within {} seconds", UPLOAD_TIMEOUT.as_secs());
            Err(Problem::new(StatusCode::REQUEST_TIMEOUT, "too_slow", detail))
        });
        let has_chunks = upload.chunks > 0;
        let stored = match received {
            Ok(()) => upload.finish(&review.store, uploaders).await,
            Err(problem) => Err(problem),
        };
        if has_chunks {
            // If this fails too, they are pruned later.
            _ = store::promptly(async { files::abandon(&mut *review.store.db().await?, id).await }).await;
        }
        stored
    };
    let stored = stored.await;
    // A client that is still sending would see a reset in place of a refusal.
    _ = timeout(DISCARD_TIMEOUT, async { while let Some(Ok(_)) = pieces.next().await {} }).await;
    if let Ok(uploaded) = &stored {
        copies::try_now(&review.store, &review.broker, Original::File(uploaded.sha256)).await;
    }
    stored.map(Json)
}

fn require_bare_bytes(headers: &HeaderMap) -> Result<(), FieldError> {
    match headers
        .get(header::CONTENT_TYPE)
        .is_some_and(|value| value.as_bytes().starts_with(b"multipart/form-data"))
    {
        true => Err(FieldError::whole("send the file's bytes as the whole body, not as a form")),
        false => Ok(()),
    }
}

fn require_within_limit(size: u64) -> Result<(), Problem> {
    if size > limits::FILE_BYTES { Err(Problem::too_large(limits::FILE_BYTES as usize)) } else { Ok(()) }
}

struct Upload {
    id: Uuid,
    hasher: Sha256,
    size: u64,
    /// How many are stored.
    chunks: i32,
    /// The bytes after those.
    rest: Vec<u8>,
}

impl Upload {
    async fn add(&mut self, store: &Store, piece: &[u8]) -> Result<(), Problem> {
        self.size += piece.len() as u64;
        require_within_limit(self.size)?;
        self.hasher.update(piece);
        self.rest.extend_from_slice(piece);
        while self.rest.len() > CHUNK_BYTES {
            files::add_chunk(&mut *store.db().await?, self.id, self.chunks, &self.rest[..CHUNK_BYTES])
                .await?;
            self.rest.drain(..CHUNK_BYTES);
            self.chunks += 1;
        }
        Ok(())
    }

    /// If the same bytes are stored already, this copy stays unfinished.
    async fn finish(self, store: &Store, uploaders: Vec<String>) -> Result<Uploaded, Problem> {
        if self.size == 0 {
            return Err(FieldError::whole("the file is empty; send its bytes as the body").into());
        }
        let file = StoredFile {
            id: self.id,
            sha256: Digest(self.hasher.finalize().into()),
            size: self.size,
            uploaders,
        };
        let mut transaction = store.begin().await?;
        if !files::renew(&mut transaction, file.sha256, &file.uploaders).await? {
            files::add_chunk(&mut transaction, file.id, self.chunks, &self.rest).await?;
            files::finish(&mut transaction, &file).await?;
        }
        transaction.commit().await.map_err(store::StoreError::from)?;
        Ok(Uploaded { sha256: file.sha256, size: file.size })
    }
}

/// A draft's id and a file's hash.
pub(super) type AttachmentPath = Result<Path<(Uuid, Digest)>, PathRejection>;

pub(super) async fn download(
    review: State,
    caller: Caller,
    path: AttachmentPath,
) -> Result<Response, Problem> {
    let none = || Problem::not_found("no such draft or attachment");
    let Path((id, sha256)) = path.map_err(|_| none())?;
    let mut db = review.store.db().await?;
    let draft = drafts::get(&mut db, id).await?.filter(|draft| review.may_download(&caller, draft));
    let attachment = draft.and_then(|draft| draft.attachments.into_iter().find(|file| file.sha256 == sha256));
    let attachment = attachment.ok_or_else(none)?;
    let file = files::find(&mut db, std::slice::from_ref(&attachment)).await?.pop();
    let file = file.ok_or_else(|| Problem::not_found(attachment.why_lost()))?;
    // Whatever a source names its file, no browser may run it or show it as a page of ours.
    let headers = [
        (header::CONTENT_TYPE, Attachment::ANY_TYPE.to_owned()),
        (header::CONTENT_DISPOSITION, disposition(&attachment.name)),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff".to_owned()),
        (header::CACHE_CONTROL, "no-store".to_owned()),
        // With this, a download that breaks off cannot pass for the whole file.
        (header::CONTENT_LENGTH, file.size.to_string()),
    ];
    Ok((headers, chunks_of(review.0.clone(), file.id)).into_response())
}

fn chunks_of(review: Arc<Review>, file: Uuid) -> Body {
    Body::from_stream(stream::try_unfold((review, 0), move |(review, number)| async move {
        let read = store::in_time(async { files::chunk(&mut *review.store.db().await?, file, number).await });
        let chunk = read.await?;
        store::Result::<_>::Ok(chunk.map(|bytes| (bytes, (review, number + 1))))
    }))
}

/// RFC 6266 has the plain name come first, for clients that do not read the encoded one.
fn disposition(name: &str) -> String {
    let plain = name
        .replace(|character: char| !character.is_ascii_alphanumeric() && !" .-_()".contains(character), "_");
    format!(
        "attachment; filename=\"{plain}\"; filename*=UTF-8''{}",
        utf8_percent_encode(name, NON_ALPHANUMERIC)
    )
}

impl Review {
    /// The source that delivers a kind needs the files of what was approved, though it did not propose it.
    fn may_download(&self, caller: &Caller, draft: &Draft) -> bool {
        let is_released = draft.destination == Some(Transport::Claim) && draft.status != Status::Cancelled;
        let is_claimer =
            self.config.kind(&draft.kind).claimed_by().is_some_and(|source| caller.is_source(source));
        caller.may_see(draft) || (is_released && is_claimer)
    }
}
