//! HTTP plumbing that intake and review share.

mod auth;
mod body;
mod client;
mod extract;
mod problem;
mod server;

pub use auth::{Actor, Tokens};
pub use body::{read_body, read_json};
pub use client::client;
pub use extract::{Params, Segment, idempotency_key};
pub use problem::Problem;
pub use server::serve;
