//! The dashboard's files, which the build script puts into the binary.

use warp::http::{HeaderMap, HeaderValue, header};
use warp::reply::Response;

use super::access::header_text;

struct Asset {
    path: &'static str,
    content_type: &'static str,
    plain: &'static [u8],
    /// The smallest first.
    encodings: &'static [(&'static str, &'static [u8])],
}

// Defines `ASSETS`, and `BUILD`: the hash that is in their paths.
include!(concat!(env!("OUT_DIR"), "/assets.rs"));

pub fn serve(path: &str, headers: &HeaderMap) -> Option<Response> {
    let asset = ASSETS.iter().find(|asset| asset.path == path)?;
    let accepted = header_text(headers, "accept-encoding").unwrap_or_default();
    let encoding = asset.encodings.iter().find(|(coding, _)| accepted.split(',').any(|other| other.trim() == *coding));
    let mut response = Response::new(encoding.map_or(asset.plain, |(_, bytes)| bytes).into());
    let headers = response.headers_mut();
    if let Some((coding, _)) = encoding {
        headers.insert(header::CONTENT_ENCODING, HeaderValue::from_static(coding));
    }
    let caching = if path == "/" { "no-cache" } else { "public, max-age=31536000, immutable" };
    headers.insert(header::CACHE_CONTROL, HeaderValue::from_static(caching));
    headers.insert(header::CONTENT_TYPE, HeaderValue::from_static(asset.content_type));
    headers.insert(header::VARY, HeaderValue::from_static("accept-encoding"));
    Some(response)
}
