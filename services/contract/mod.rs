//! The subjects, and the JSON that crosses HTTP and NATS. `proto-schemas/` is generated from these types.

mod admin;
mod answers;
mod blocks;
mod claims;
mod command;
mod decision;
mod files;
mod guards;
mod history;
mod identity;
mod ids;
mod listing;
mod open;
mod proposal;
mod read;
pub mod schemas;
mod slack;
mod snapshots;
mod sources;
mod status;
mod subjects;
mod warnings;

pub use admin::{AdminCommand, AdminMessage, AdminVerb, HeldQuery, HeldSend};
pub use answers::*;
pub use blocks::{Block, BlockQuery, BlockRequest};
pub use claims::*;
pub use command::{CommandMessage, CommandResult};
pub use decision::{Decision, DecisionQuery, ReceiptDecisionQuery, Until};
pub use files::{AttachedFile, Uploaded};
pub use guards::*;
pub use history::*;
pub use identity::Identity;
pub use ids::{IdMatch, IdQuery, IdType};
pub use listing::{Cursor, Sort};
pub use open::Open;
pub use proposal::{NativeProposal, Scalar, WithdrawFlag};
pub use read::read_object;
pub use slack::SlackButton;
pub use snapshots::*;
pub use sources::*;
pub use status::{
    Backlog, GatewayState, KindSetback, RefusedConfig, RefusedWebhook, ScheduledSends, Setbacks,
    StuckMessage, StuckMessages, SystemStatus,
};
pub use subjects::{Names, Stream};
pub use warnings::{DeliveryWarnings, DraftWithWarnings, EarlierSend, Route};
