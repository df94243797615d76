//! The bounds on a request that hold for every route.

use std::{cell::Cell, time::Duration};

use axum::{
    http::{Request, StatusCode},
    response::{IntoResponse, Response},
};
use futures_util::FutureExt;
use tokio::sync::{Semaphore, SemaphorePermit};

use super::Problem;

pub(super) const HEADER_BYTES: usize = 64 * 1024;
const REQUESTS_IN_FLIGHT: usize = 2000;
/// This exceeds a slow body and the longest `wait` together, so only a silent database reaches it.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(65);
const DELAY: Duration = Duration::from_secs(1);
/// Further answers are not delayed, so that those which are cannot use up the connections.
const DELAYED_ANSWERS: usize = 1000;

type Place = Option<SemaphorePermit<'static>>;

tokio::task_local! {
    /// The place of the request that is being answered.
    static PLACE: Cell<Place>;
    static IS_DELAYED: Cell<bool>;
}

/// Reserves a place among the requests in flight. A health probe needs none, since a busy process is alive.
pub(super) fn admit<B>(request: &Request<B>) -> Result<Place, Problem> {
    static PLACES: Semaphore = Semaphore::const_new(REQUESTS_IN_FLIGHT);
    let header_bytes: usize =
        request.headers().iter().map(|(name, value)| name.as_str().len() + value.len()).sum();
    if header_bytes > HEADER_BYTES {
        let detail = format!("the headers are over the limit of {HEADER_BYTES} bytes");
        return Err(Problem::new(StatusCode::REQUEST_HEADER_FIELDS_TOO_LARGE, "too_large", detail));
    }
    if matches!(request.uri().path(), "/healthz" | "/readyz") {
        return Ok(None);
    }
    PLACES.try_acquire().map(Some).map_err(|_| Problem::overloaded(REQUESTS_IN_FLIGHT, "requests in flight"))
}

/// Gives up the present request's place, once another limit counts it. Outside a request it does nothing.
pub fn leave_requests_in_flight() {
    _ = PLACE.try_with(Cell::take);
}

/// Has the present request answered late. While it waits, it holds no body and no place among those in flight.
pub fn delay_answer() {
    _ = IS_DELAYED.try_with(|is_delayed| is_delayed.set(true));
}

async fn delay_if_asked() {
    static PLACES: Semaphore = Semaphore::const_new(DELAYED_ANSWERS);
    if IS_DELAYED.with(Cell::get)
        && let Ok(_place) = PLACES.try_acquire()
    {
        leave_requests_in_flight();
        tokio::time::sleep(DELAY).await;
    }
}

pub(super) async fn in_time(place: Place, answer: impl Future<Output = Response>) -> Response {
    let answer = answer.then(async |response| {
        delay_if_asked().await;
        response
    });
    let answer = PLACE.scope(Cell::new(place), IS_DELAYED.scope(Cell::new(false), answer));
    tokio::time::timeout(ANSWER_TIMEOUT, answer).await.unwrap_or_else(|_| {
        Problem::unavailable(format!(
            "there was no answer within {} seconds; try again",
            ANSWER_TIMEOUT.as_secs()
        ))
        .into_response()
    })
}
