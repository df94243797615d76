//! One libFuzzer binary for every parser. `FUZZ_TARGET` names the one to run.
//!
//! The parsers are private to the library, and instrumenting all of it would be slow. So their files are
//! compiled here a second time, under the module paths that they import.

#![no_main]
#![allow(dead_code, unused_imports, reason = "the targets call only a part of the library's files")]

mod config;
#[path = "../services/domain/mod.rs"]
mod domain;
mod sources;
mod support;
mod targets;

use std::sync::LazyLock;

static TARGET: LazyLock<targets::Target> = LazyLock::new(|| {
    let name = std::env::var("FUZZ_TARGET").unwrap_or_default();
    targets::named(&name).unwrap_or_else(|| panic!("FUZZ_TARGET is {name:?}, which is no target"))
});

libfuzzer_sys::fuzz_target!(|input: &[u8]| TARGET(input).unwrap_or_default());
