//! Notices and repairs a loss of data in either server, and erases on request.

pub mod audit;
mod compare;
pub mod continuity;
pub mod erase;
pub mod lost_sends;
pub mod restore;
mod tail;

const KEYS_AT_A_TIME: i64 = 500;
