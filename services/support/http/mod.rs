//! HTTP plumbing: bodies, problem documents, limits, the server and the client.

mod body;
mod client;
mod compression;
mod extract;
mod limits;
mod problem;
mod retry_after;
mod server;

pub use body::{Unpacked, read_body, read_json, unpack, unpack_request};
pub use client::{cause_of, client, excerpt, read_answer, start_of_answer};
pub use extract::{Params, Segment, idempotency_key};
pub use limits::{delay_answer, leave_requests_in_flight};
pub use problem::Problem;
pub use retry_after::retry_after;
pub use server::{Routes, serve};
