//! Notices and repairs a loss of data in either server, and erases on request.

pub mod audit;
mod budgets;
mod compare;
pub mod continuity;
mod copies;
pub mod erase;
pub mod failover;
pub mod lost_sends;
mod pauses;
pub mod restore;
mod tail;
mod undue_sends;

const KEYS_AT_A_TIME: i64 = 500;
