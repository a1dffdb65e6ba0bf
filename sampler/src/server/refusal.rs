//! The error that a request ends in.

use warp::http::StatusCode;

use pitlane_core::text::one_line;

/// Why a request was not carried out.
#[derive(Debug)]
pub struct Refusal {
    pub status: StatusCode,
    /// For the user.
    pub message: String,
}

impl Refusal {
    pub(super) fn new(status: StatusCode, message: impl Into<String>) -> Self {
        let message = message.into();
        Self { status, message }
    }

    pub(super) fn bad_request(message: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, message)
    }

    pub(super) fn no_session(id: &str) -> Self {
        let message = format!("there is no session \"{}\"", one_line(id));
        Self::new(StatusCode::NOT_FOUND, message)
    }

    pub(super) fn unavailable(error: anyhow::Error) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, format!("{error:#}"))
    }

    pub(super) fn stopping() -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, "the sampler is stopping")
    }
}

/// Runs work that waits for the disk on another thread, and turns its error into a refusal.
pub async fn run_blocking<T: Send + 'static>(
    work: impl FnOnce() -> anyhow::Result<T> + Send + 'static,
) -> Result<T, Refusal> {
    match tokio::task::spawn_blocking(work).await {
        Ok(result) => result.map_err(Refusal::unavailable),
        Err(_) => Err(Refusal::stopping()),
    }
}
