//! Writes `assets.rs`, which includes each of the dashboard's files, plain and compressed.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Write};
use std::path::Path;

use anyhow::Context;
use flate2::Compression;
use flate2::write::GzEncoder;

const PAGE: &str = "index.html";
/// Each with its content type.
const FILES: [(&str, &str); 7] = [
    (PAGE, "text/html; charset=utf-8"),
    ("style.css", "text/css; charset=utf-8"),
    ("loader.js", "text/javascript; charset=utf-8"),
    ("manifest.json", "application/manifest+json"),
    ("icon.png", "image/png"),
    ("pitlane-web.js", "text/javascript; charset=utf-8"),
    ("pitlane-web_bg.wasm", "application/wasm"),
];
/// In the page, what stands between these is for Trunk, and is replaced.
const TRUNK_START: &str = "<!-- trunk -->";
const TRUNK_END: &str = "<!-- /trunk -->";

pub fn write_assets(dashboard: &Path, out: &Path, is_release: bool) -> anyhow::Result<()> {
    let read = |(name, _): &(&str, _)| {
        fs::read(dashboard.join(name)).with_context(|| {
            format!("the dashboard lacks {name}; `cargo xtask dist` makes a whole package")
        })
    };
    let contents = FILES.iter().map(read).collect::<anyhow::Result<Vec<_>>>()?;
    let mut hasher = DefaultHasher::new();
    contents.hash(&mut hasher);
    let build = format!("{:016x}", hasher.finish());

    let mut code = format!("pub const BUILD: &str = {build:?};\nstatic ASSETS: &[Asset] = &[\n");
    for ((name, content_type), mut bytes) in FILES.into_iter().zip(contents) {
        let path = if name == PAGE {
            bytes = link_page(&String::from_utf8(bytes)?, &build)?.into_bytes();
            "/".to_owned()
        } else {
            format!("/assets/{build}/{name}")
        };
        let include = |suffix: &str, bytes: &[u8]| {
            let file = out.join(format!("{name}{suffix}"));
            fs::write(&file, bytes).map(|()| format!("include_bytes!({file:?})"))
        };
        code += &format!(
            "Asset {{ path: {path:?}, content_type: {content_type:?}, plain: {}, encodings: &[",
            include("", &bytes)?
        );
        for (coding, bytes) in encodings(&bytes, is_release)? {
            code += &format!("({coding:?}, {}),", include(&format!(".{coding}"), &bytes)?);
        }
        code += "] },\n";
    }
    Ok(fs::write(out.join("assets.rs"), code + "];\n")?)
}

/// Each content coding with its bytes, the best first. A debug build spends no time on them.
fn encodings(plain: &[u8], is_release: bool) -> io::Result<Vec<(&'static str, Vec<u8>)>> {
    if is_release {
        Ok(vec![
            ("br", brotli(plain)?),
            ("gzip", gzip(plain, Compression::best())?),
        ])
    } else {
        Ok(vec![("gzip", gzip(plain, Compression::none())?)])
    }
}

fn brotli(plain: &[u8]) -> io::Result<Vec<u8>> {
    const BUFFER_BYTES: usize = 64 << 10;
    const BEST_QUALITY: u32 = 11;
    const WINDOW_BITS: u32 = 22;
    let mut writer =
        brotli::CompressorWriter::new(Vec::new(), BUFFER_BYTES, BEST_QUALITY, WINDOW_BITS);
    writer.write_all(plain)?;
    Ok(writer.into_inner())
}

fn gzip(plain: &[u8], level: Compression) -> io::Result<Vec<u8>> {
    let mut writer = GzEncoder::new(Vec::new(), level);
    writer.write_all(plain)?;
    writer.finish()
}

fn link_page(page: &str, build: &str) -> anyhow::Result<String> {
    let (before, rest) = page
        .split_once(TRUNK_START)
        .context("the page lacks its Trunk section")?;
    let (_, after) = rest
        .split_once(TRUNK_END)
        .context("the page's Trunk section does not end")?;
    Ok(format!(
        r#"{before}<meta name="build" content="{build}">
<link rel="stylesheet" href="/assets/{build}/style.css">
<link rel="manifest" href="/assets/{build}/manifest.json">
<link rel="apple-touch-icon" href="/assets/{build}/icon.png">
<script type="module" src="/assets/{build}/loader.js"></script>{after}"#
    ))
}
