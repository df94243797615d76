//! The JSON that crosses HTTP and NATS. `proto-schemas/` is generated from these types.

mod admin;
mod answers;
mod command;
mod guards;
mod proposal;
mod read;
mod slack;
mod sources;
mod status;
mod warnings;

pub use admin::{AdminAction, AdminMessage, AdminVerb, HeldQuery, HeldSend};
pub use answers::*;
pub use command::{CommandMessage, CommandResult, fields_of};
pub use guards::*;
pub use proposal::{NativeProposal, Scalar, WithdrawFlag};
pub use read::{FieldError, read_object};
pub use slack::SlackButton;
pub use sources::*;
pub use status::{Backlog, KindSetback, RefusedWebhook, Setbacks, SystemStatus};
pub use warnings::{DeliveryWarnings, DraftWithWarnings, EarlierSend};
