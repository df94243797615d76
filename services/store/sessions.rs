//! Sign-ins to the inbox. They are rows, so every replica knows them and signing out is final.

use std::time::Duration;

use sqlx::FromRow;

use super::{Db, Result};
use crate::domain::Digest;

#[derive(Clone, Copy, PartialEq)]
pub enum SecretKind {
    Cookie,
    /// It is in a sign-in link, which works once.
    Link,
}

#[derive(FromRow)]
pub struct Session {
    pub user_name: String,
    /// A hash of the token that opened the session, so that changing the token ends it.
    pub proof: Digest,
}

fn id_of(secret: &str) -> Digest {
    Digest::of_concatenation(&[secret.as_bytes()])
}

/// Opens a session and returns its secret, of which only a hash is stored.
pub async fn open(
    db: &mut Db,
    user: &str,
    proof: Digest,
    lifetime: Duration,
    kind: SecretKind,
) -> Result<String> {
    let secret = crate::support::signing::new_secret();
    sqlx::query(
        "WITH ended AS (DELETE FROM sessions WHERE expires_at < now())
         INSERT INTO sessions (id, is_link, user_name, proof, expires_at) VALUES ($1, $2, $3, $4, now() + make_interval(secs => $5))",
    )
    .bind(id_of(&secret))
    .bind(kind == SecretKind::Link)
    .bind(user)
    .bind(proof)
    .bind(lifetime.as_secs_f64())
    .execute(db)
    .await?;
    Ok(secret)
}

/// Finds the unexpired session that a cookie names.
pub async fn find(db: &mut Db, secret: &str) -> Result<Option<Session>> {
    let sql = "SELECT user_name, proof FROM sessions WHERE id = $1 AND NOT is_link AND expires_at > now()";
    Ok(sqlx::query_as(sql).bind(id_of(secret)).fetch_optional(db).await?)
}

/// Ends a session or uses up a link, and gives whose it was.
pub async fn close(db: &mut Db, secret: &str, kind: SecretKind) -> Result<Option<Session>> {
    let sql = "DELETE FROM sessions WHERE id = $1 AND is_link = $2 AND expires_at > now() RETURNING user_name, proof";
    Ok(sqlx::query_as(sql).bind(id_of(secret)).bind(kind == SecretKind::Link).fetch_optional(db).await?)
}
