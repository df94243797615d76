//! A schema of its own for `check`. Its connections have no other on their search path.

use anyhow::Context as _;
use sqlx::{AssertSqlSafe, raw_sql};

use super::Store;

impl Store {
    pub async fn in_scratch_schema(url: &str) -> anyhow::Result<Self> {
        let schema = format!("draftgate_check_{}", uuid::Uuid::new_v4().simple());
        let store = Self::with_schema(url, Some(schema))?;
        store.try_sessions().await??;
        store.clear_scratch_schema().await?;
        Ok(store)
    }

    pub fn is_scratch(&self) -> bool {
        self.scratch_schema.is_some()
    }

    pub async fn clear_scratch_schema(&self) -> anyhow::Result<()> {
        self.on_scratch_schema("DROP SCHEMA IF EXISTS {} CASCADE; CREATE SCHEMA {}").await?;
        self.migrate().await
    }

    pub async fn drop_scratch_schema(&self) -> anyhow::Result<()> {
        self.on_scratch_schema("DROP SCHEMA {} CASCADE").await
    }

    async fn on_scratch_schema(&self, statements: &str) -> anyhow::Result<()> {
        let schema = self.scratch_schema.as_deref().context("this is no scratch schema")?;
        let done = raw_sql(AssertSqlSafe(statements.replace("{}", schema)))
            .execute(&mut self.connect_directly().await?)
            .await;
        done.map(drop).with_context(|| format!("cannot manage the scratch schema {schema}"))
    }
}
