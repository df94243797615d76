#[path = "../services/support/signing.rs"]
pub mod signing;
