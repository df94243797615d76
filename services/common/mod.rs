//! What two or more services share.

pub mod backoff;
pub mod batch;
pub mod broker;
pub mod config;
pub mod continuity;
pub mod delivery_warnings;
pub mod domain;
pub mod effects;
pub mod fail_point;
pub mod fixed_request;
pub mod http;
pub mod ledger;
pub mod lost_sends;
pub mod mapping;
pub mod metrics;
pub mod relay;
pub mod schemas;
pub mod service;
pub mod signing;
pub mod status;
pub mod store;
pub mod template;
pub mod trace;
pub mod visible;
pub mod wire;
pub mod worker;
