//! Finds the kind and source of the drafts that commands name. Requests that wait together share one query.

use std::collections::HashMap;

use tokio::sync::{mpsc, oneshot};
use tracing::warn;
use uuid::Uuid;

use crate::{
    store::{
        self, Store,
        drafts::{self, DraftHeader},
    },
    support::http::Problem,
};

const MOST_AT_ONCE: usize = 2000;

type Question = (Uuid, oneshot::Sender<Option<DraftHeader>>);

pub(super) struct DraftLookup(mpsc::Sender<Question>);

impl DraftLookup {
    /// Its task ends when it is dropped, and so outlasts the last request of a shutdown.
    pub fn start(store: Store) -> Self {
        let (sender, questions) = mpsc::channel(MOST_AT_ONCE);
        tokio::spawn(answer(store, questions));
        Self(sender)
    }

    pub async fn header(&self, draft: Uuid) -> Result<Option<DraftHeader>, Problem> {
        let (sender, answer) = oneshot::channel();
        _ = self.0.send((draft, sender)).await;
        answer.await.map_err(|_| Problem::database_down())
    }
}

async fn answer(store: Store, mut questions: mpsc::Receiver<Question>) {
    let mut asked = Vec::new();
    while questions.recv_many(&mut asked, MOST_AT_ONCE).await > 0 {
        let ids: Vec<Uuid> = asked.iter().map(|(id, _)| *id).collect();
        match store::promptly(async { drafts::headers(&mut *store.db().await?, &ids).await }).await {
            Ok(found) => {
                let found: HashMap<Uuid, DraftHeader> =
                    found.into_iter().map(|header| (header.id, header)).collect();
                asked.drain(..).for_each(|(id, sender)| _ = sender.send(found.get(&id).cloned()));
            }
            Err(error) => {
                warn!("cannot answer {} requests: {error}", asked.len());
                asked.clear();
            }
        }
    }
}
