//! What only some measures need: more config, and a server of their own for Draftgate to call.

use std::{fs::File, io::Write, net::SocketAddr};

use axum::Router;
use tokio::{net::TcpListener, task::JoinSet};

use crate::{
    http::{Connection, request},
    rig::{Rig, until},
};

impl Rig {
    /// Adds tables to the config, and waits for the reload. It shows in a user whom only the new config knows.
    pub async fn with_config(self, tables: &str) -> anyhow::Result<Self> {
        let mut file =
            File::options().append(true).open(self.database.directory.path().join("draftgate.toml"))?;
        file.write_all(
            format!("\n{tables}\n[users.late]\ntoken = 'bench-late-token'\nrole = 'reviewer'").as_bytes(),
        )?;
        let probe = request("GET /v1/commands/none", "Authorization: Bearer bench-late-token", "");
        until(async || {
            let refusal = Connection::open(self.address).await?.call(&probe).await.err();
            Ok(refusal.is_some_and(|refusal| refusal.to_string().contains("no such command")))
        })
        .await?;
        Ok(self)
    }
}

/// Serves the routes on the load's own thread, until the set is dropped.
pub async fn stand_in(routes: Router) -> anyhow::Result<(SocketAddr, JoinSet<()>)> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let (address, mut serving) = (listener.local_addr()?, JoinSet::new());
    serving.spawn(async { _ = axum::serve(listener, routes).await });
    Ok((address, serving))
}
