//! What a service is made of, and the process that starts and watches services.

mod api;
pub mod auth;
mod generation;
pub mod guessing;
mod health;
pub mod oidc;
mod outages;
pub mod process;
pub mod rate_limit;
mod reload;
mod scrape;
mod service;
pub mod status;
pub mod voucher;
mod waiters;

pub use api::Api;
pub use generation::{Admission, Judge};
pub use reload::{ConfigSource, Triggers};
pub use service::{Environment, Service};
pub use waiters::{Wait, Waiters};
