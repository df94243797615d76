//! Tables that only this run knows, with no broker behind them: nothing stored here can be sent.

use crate::{
    cli::dev::{Server, free_port},
    store::Store,
    support::signing::new_secret,
};

pub(super) struct Scratch {
    pub store: Store,
    /// The server stops before its folder is removed.
    _private: Option<(Server, tempfile::TempDir)>,
}

impl Scratch {
    pub async fn create(database_url: Option<&str>) -> anyhow::Result<Self> {
        if let Some(url) = database_url {
            return Ok(Self { store: Store::in_scratch_schema(url).await?, _private: None });
        }
        let (directory, port, password) = (tempfile::tempdir()?, free_port(0)?, new_secret());
        let server = Server::postgres(directory.path(), port, &password, &["fsync=off"])?;
        let store = Store::in_scratch_schema(&crate::cli::dev::database_url(&password, port)).await?;
        Ok(Self { store, _private: Some((server, directory)) })
    }

    pub async fn remove(self) -> anyhow::Result<()> {
        self.store.drop_scratch_schema().await
    }
}
