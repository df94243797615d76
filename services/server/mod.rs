//! What a service is made of, and the process that starts and watches services.

pub mod auth;
mod health;
mod outages;
pub mod process;
mod scrape;
mod service;
pub mod status;

pub use service::{Environment, Service};
