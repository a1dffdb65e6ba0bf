//! The dashboard's files, which the build script puts into the binary.

use warp::http::{HeaderMap, HeaderValue, header};
use warp::reply::Response;

use super::access::header_text;

struct Asset {
    path: &'static str,
    content_type: &'static str,
    plain: &'static [u8],
    /// Each compressed form, as the name of its encoding and its bytes. The smallest comes first.
    encodings: &'static [(&'static str, &'static [u8])],
}

// This defines `ASSETS`, and `BUILD`, which is the hash that is in their paths.
include!(concat!(env!("OUT_DIR"), "/assets.rs"));

pub fn serve(path: &str, request_headers: &HeaderMap) -> Option<Response> {
    let asset = ASSETS.iter().find(|asset| asset.path == path)?;
    let accepted = header_text(request_headers, "accept-encoding").unwrap_or_default();
    let mut response = smallest_accepted_form(asset, accepted);
    // Every path but the page's own has the build's hash in it, so its content never changes.
    let caching = if path == "/" {
        "no-cache"
    } else {
        "public, max-age=31536000, immutable"
    };
    let headers = response.headers_mut();
    headers.insert(header::CACHE_CONTROL, HeaderValue::from_static(caching));
    headers.insert(
        header::CONTENT_TYPE,
        HeaderValue::from_static(asset.content_type),
    );
    headers.insert(header::VARY, HeaderValue::from_static("accept-encoding"));
    Some(response)
}

fn smallest_accepted_form(asset: &Asset, accept_encoding: &str) -> Response {
    for &(encoding, bytes) in asset.encodings {
        if accepts(accept_encoding, encoding) {
            let mut response = Response::new(bytes.into());
            response
                .headers_mut()
                .insert(header::CONTENT_ENCODING, HeaderValue::from_static(encoding));
            return response;
        }
    }
    Response::new(asset.plain.into())
}

/// Whether an `Accept-Encoding` header names the encoding, with any weight but zero.
fn accepts(accept_encoding: &str, encoding: &str) -> bool {
    accept_encoding.split(',').any(|offer| {
        let (name, weight) = offer.split_once(';').unwrap_or((offer, ""));
        let is_refused = weight.trim().trim_start_matches("q=").parse() == Ok(0.0);
        name.trim().eq_ignore_ascii_case(encoding) && !is_refused
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_encoding_may_have_a_weight_and_zero_refuses_it() {
        assert!(accepts("gzip", "gzip"));
        assert!(accepts("br;q=1.0, GZIP; q=0.8", "gzip"));
        assert!(!accepts("gzip;q=0", "gzip"));
        assert!(!accepts("gzip;q=0.000", "gzip"));
        assert!(!accepts("br", "gzip"));
    }
}
