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
    let encoding = asset
        .encodings
        .iter()
        .find(|(coding, _)| accepts(accepted, coding));
    let mut response = Response::new(encoding.map_or(asset.plain, |(_, bytes)| bytes).into());
    let headers = response.headers_mut();
    if let Some((coding, _)) = encoding {
        headers.insert(header::CONTENT_ENCODING, HeaderValue::from_static(coding));
    }
    let caching = if path == "/" {
        "no-cache"
    } else {
        "public, max-age=31536000, immutable"
    };
    headers.insert(header::CACHE_CONTROL, HeaderValue::from_static(caching));
    headers.insert(
        header::CONTENT_TYPE,
        HeaderValue::from_static(asset.content_type),
    );
    headers.insert(header::VARY, HeaderValue::from_static("accept-encoding"));
    Some(response)
}

fn accepts(header: &str, coding: &str) -> bool {
    header.split(',').any(|offer| {
        let (name, weight) = offer.split_once(';').unwrap_or((offer, ""));
        name.trim().eq_ignore_ascii_case(coding)
            && weight.trim().trim_start_matches("q=").parse() != Ok(0.0)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_encoding_may_have_a_weight_and_zero_refuses_it() {
        let offers = [
            "gzip",
            "br;q=1.0, GZIP; q=0.8",
            "gzip;q=0",
            "gzip;q=0.000",
            "br",
        ];
        assert_eq!(
            offers.map(|offer| accepts(offer, "gzip")),
            [true, true, false, false, false]
        );
    }
}
