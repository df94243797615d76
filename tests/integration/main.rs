//! Every test here runs the real binary against a real nats-server and a real Postgres.

mod api;
mod bad_input;
mod cli;
mod commands;
mod delivery;
mod dev;
mod examples;
mod files;
mod guards;
mod inbox;
mod layout;
mod mail;
mod outages;
mod polls;
mod promises;
mod proposals;
mod providers;
mod rules;
mod sessions;
mod slack;
mod support;
mod writers;
