//! What every answer has in common.

use pitlane_shared::Reply;
use warp::http::{HeaderMap, HeaderValue, header};
use warp::reply::{Reply as _, Response};

use super::refusal::Refusal;

macro_rules! content_policy {
    ($framed_by:literal) => {
        concat!(
            "default-src 'none'; script-src 'self' 'wasm-unsafe-eval'; style-src 'self'; ",
            "img-src 'self' data:; manifest-src 'self'; connect-src 'self'; frame-src 'self'; base-uri 'none'; ",
            "form-action 'none'; frame-ancestors ",
            $framed_by
        )
    };
}
const CONTENT_POLICY: &str = content_policy!("'none'");
/// The window that stays on top can show the mascot only in a frame.
const MASCOT_POLICY: &str = content_policy!("'self'");

pub fn finish(result: Result<Response, Refusal>, is_mascot: bool) -> Response {
    let policy = if is_mascot {
        MASCOT_POLICY
    } else {
        CONTENT_POLICY
    };
    let mut response = result.unwrap_or_else(error_response);
    add_standard_headers(response.headers_mut(), policy);
    response
}

pub fn as_json(value: &impl serde::Serialize) -> Response {
    warp::reply::json(value).into_response()
}

fn error_response(Refusal { status, message }: Refusal) -> Response {
    let body = as_json(&Reply::Error { message });
    warp::reply::with_status(body, status).into_response()
}

fn add_standard_headers(headers: &mut HeaderMap, content_policy: &'static str) {
    // The dashboard's files bring their own rule for caching.
    headers
        .entry(header::CACHE_CONTROL)
        .or_insert(HeaderValue::from_static("no-store"));
    headers.insert(
        header::CONTENT_SECURITY_POLICY,
        HeaderValue::from_static(content_policy),
    );
    headers.insert(
        header::X_CONTENT_TYPE_OPTIONS,
        HeaderValue::from_static("nosniff"),
    );
    headers.insert(
        header::REFERRER_POLICY,
        HeaderValue::from_static("no-referrer"),
    );
}
