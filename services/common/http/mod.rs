//! HTTP plumbing that intake and review share.

mod auth;
mod body;
mod client;
mod compression;
mod extract;
mod limits;
mod problem;
mod retry_after;
mod server;
mod signature;

pub use auth::{Actor, Tokens, credentials};
pub use body::{Unpacked, read_body, read_json, unpack, unpack_request};
pub use client::{cause_of, client, excerpt, read_answer, secret_headers};
pub use extract::{Params, Segment, idempotency_key};
pub use problem::Problem;
pub use retry_after::retry_after;
pub use server::serve;
pub use signature::Verifier;
