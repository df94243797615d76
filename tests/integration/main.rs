//! Every test here runs the real binary against a real nats-server and a real Postgres.

mod api;
mod bad_input;
mod cli;
mod commands;
mod dev;
mod layout;
mod outages;
mod promises;
mod proposals;
mod support;
