//! How an outage of either server is told to an HTTP client.

use axum::http::StatusCode;
use tracing::warn;

use crate::{broker::PublishError, store::StoreError, support::http::Problem};

impl From<StoreError> for Problem {
    fn from(error: StoreError) -> Self {
        warn!("cannot answer a request: {error}");
        match error.is_damage() {
            true => {
                Self::unavailable("a stored row is damaged; an admin can repair it with `draftgate rebuild`")
            }
            false => Self::database_down(),
        }
    }
}

impl From<PublishError> for Problem {
    fn from(error: PublishError) -> Self {
        match error {
            PublishError::TooLarge => {
                Self::new(StatusCode::PAYLOAD_TOO_LARGE, "too_large", error.to_string())
            }
            PublishError::Unavailable(cause) => Self::unavailable(format!(
                "the broker cannot store this now ({cause}); sending it again is safe"
            )),
        }
    }
}
