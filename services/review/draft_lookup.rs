//! Finds the kind and source of the drafts that commands name. Requests that wait together share one query.

use std::collections::HashMap;

use uuid::Uuid;

use crate::{
    store::{
        self, Store,
        drafts::{self, DraftHeader},
    },
    support::{combiner::Combiner, http::Problem},
};

pub(super) struct DraftLookup(Combiner<Uuid, Option<DraftHeader>>);

impl DraftLookup {
    pub fn start(store: Store) -> Self {
        Self(Combiner::start("look up drafts", move |ids| store::promptly(find(store.clone(), ids))))
    }

    pub async fn header(&self, draft: Uuid) -> Result<Option<DraftHeader>, Problem> {
        self.0.ask(draft).await.ok_or_else(Problem::database_down)
    }
}

async fn find(store: Store, ids: Vec<Uuid>) -> store::Result<Vec<Option<DraftHeader>>> {
    let found = drafts::headers(&mut *store.db().await?, &ids).await?;
    let found: HashMap<Uuid, DraftHeader> = found.into_iter().map(|header| (header.id, header)).collect();
    Ok(ids.iter().map(|id| found.get(id).cloned()).collect())
}
