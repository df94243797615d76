//! Plumbing that knows neither the config nor the servers.

pub mod backoff;
pub mod combiner;
pub mod fail_point;
pub mod figures;
pub mod http;
pub mod kept;
pub mod markdown;
pub mod meter;
pub mod metrics;
pub mod shutdown;
pub mod signing;
pub mod terminal;
pub mod trace;
pub mod visible;
