//! Draftgate: automations propose messages, a person approves them, and each approved message is
//! released once.
//!
//! ```text
//! producer ─► intake ─► INTAKE ───► projector ─┐                ┌─► EVENTS
//!                                              ├─► Postgres ────┼─► tasks ─► drafter, notifier, sender
//! reviewer ─► review ─► COMMANDS ─► approver ──┘                └─► SENDS
//! ```
//!
//! Each service is a module that imports `common` and no other service; `cli` starts them. The
//! product's interfaces are its command line, HTTP API and NATS subjects, so this library exposes
//! only its entry point.

mod approver;
mod cli;
mod common;
mod drafter;
mod intake;
mod notifier;
mod projector;
mod review;
mod sender;

pub use cli::run;
