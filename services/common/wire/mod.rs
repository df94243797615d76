//! The JSON that crosses HTTP and NATS. `proto-schemas/` is generated from these types.

mod answers;
mod command;
mod proposal;
mod read;

pub use answers::*;
pub use command::{CommandMessage, CommandResult, fields_of};
pub use proposal::{NativeProposal, Scalar};
pub use read::{FieldError, read_object};
