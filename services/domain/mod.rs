//! The rules of the queue, as pure code: no async, I/O, clock or randomness.
//!
//! A [`KeyRecord`] takes a proposal or a command together with the time, and records events.
//! Everything that is stored about drafts and keys is a fold of those events.

mod actor;
mod budget;
mod command;
mod content;
mod dates;
mod decide;
mod delivery;
mod digest;
mod draft;
mod event;
mod field_error;
mod forget;
mod interval;
mod item;
pub mod json;
mod key;
pub mod limits;
mod message;
mod named;
mod policy;
mod proposal;
mod propose;
mod record;
mod recover;
mod refusal;
mod version;

#[cfg(test)]
mod tests;

pub use actor::Actor;
pub use budget::{Allowance, Budget, KindBudgets};
pub use command::{Action, Changes, Command, Step, Usage, Verb};
pub use content::{Content, Context, Field, Fingerprint};
pub use delivery::SENDER;
pub use digest::Digest;
pub use draft::{Carrier, Draft, Status};
pub use event::{CloudEvent, Event, EventData, EventType};
pub use field_error::FieldError;
pub use interval::Interval;
pub use item::Item;
pub use key::{KeyName, KeyState};
pub use message::{Message, Meta};
pub(crate) use named::named_enum;
pub use policy::{OnMatch, OnTie, OutgoingContext, Policy, Writer};
pub use proposal::{Outcome, Proposal, Verdict, Withdraw};
pub use record::KeyRecord;
pub use refusal::{Refusal, RefusalCode};
pub use version::{Version, VersionMode};

pub type Time = chrono::DateTime<chrono::Utc>;
