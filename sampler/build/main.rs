//! Puts the dashboard into the binary. In a checkout it is built here; a packaged crate brings it along.

mod toolchain;

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, ensure};
use flate2::Compression;
use flate2::write::GzEncoder;

use crate::toolchain::{Toolchain, WASM};

const PAGE: &str = "index.html";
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
const TRUNK_ONLY: [&str; 2] = ["<!-- trunk -->", "<!-- /trunk -->"];

fn main() {
    if let Err(error) = run() {
        format!("{error:#}")
            .lines()
            .for_each(|line| println!("cargo::error={line}"));
    }
}

fn run() -> anyhow::Result<()> {
    let (package, out) = (
        PathBuf::from(env::var("CARGO_MANIFEST_DIR")?),
        PathBuf::from(env::var("OUT_DIR")?),
    );
    println!("cargo::rerun-if-changed=build");
    let root = package.parent().filter(|root| {
        root.join("web/index.html").exists() && !package.join("Cargo.toml.orig").exists()
    });
    let dashboard = root.map_or_else(|| Ok(package.join("dashboard")), |root| build(root, &out))?;
    embed(&dashboard, &out)
}

fn build(root: &Path, out: &Path) -> anyhow::Result<PathBuf> {
    for source in [
        "web",
        "shared/src",
        "shared/Cargo.toml",
        "Cargo.toml",
        ".cargo",
    ] {
        println!("cargo::rerun-if-changed={}", root.join(source).display());
    }
    // One folder for check, clippy and test alike, so that each does not build the dashboard again.
    let target = out
        .ancestors()
        .filter(|folder| folder.join("CACHEDIR.TAG").exists())
        .last()
        .unwrap_or(out)
        .join("dashboard-build");
    let is_release = env::var("PROFILE")? == "release";
    let (profile, folder) = if is_release {
        ("dashboard", "dashboard")
    } else {
        ("dev", "debug")
    };

    let mut cargo = Toolchain::with_target(WASM, &target.join("rust"), |line| {
        println!("cargo::warning={line}")
    })?
    .cargo()?;
    cargo
        .current_dir(root)
        .args([
            "build",
            "--locked",
            "--package",
            "pitlane-web",
            "--target",
            WASM,
            "--profile",
            profile,
            "--target-dir",
        ])
        .arg(&target);
    let output = cargo.output().context("cannot run cargo")?;
    ensure!(
        output.status.success(),
        "the dashboard did not build:\n{}",
        String::from_utf8_lossy(&output.stderr)
    );

    let dashboard = out.join("dashboard");
    wasm_bindgen_cli_support::Bindgen::new()
        .input_path(target.join(WASM).join(folder).join("pitlane-web.wasm"))
        .web(true)?
        .typescript(false)
        .omit_default_module_path(false)
        .remove_name_section(true)
        .remove_producers_section(true)
        .generate(&dashboard)?;
    for name in [PAGE, "style.css", "loader.js", "manifest.json", "icon.png"] {
        fs::copy(root.join("web").join(name), dashboard.join(name))
            .with_context(|| format!("cannot copy web/{name}"))?;
    }
    Ok(dashboard)
}

fn embed(dashboard: &Path, out: &Path) -> anyhow::Result<()> {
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
            "/".to_owned()
        } else {
            format!("/assets/{build}/{name}")
        };
        if name == PAGE {
            bytes = link_page(&String::from_utf8(bytes)?, &build)?.into_bytes();
        }
        let is_release = env::var("PROFILE")? == "release";
        let mut gzip = GzEncoder::new(
            Vec::new(),
            if is_release {
                Compression::best()
            } else {
                Compression::none()
            },
        );
        gzip.write_all(&bytes)?;
        let mut encodings = vec![("gzip", gzip.finish()?)];
        if is_release {
            let mut brotli = brotli::CompressorWriter::new(Vec::new(), 1 << 16, 11, 22);
            brotli.write_all(&bytes)?;
            encodings.insert(0, ("br", brotli.into_inner()));
        }
        let include = |suffix: &str, bytes: &[u8]| {
            let file = out.join(format!("{name}{suffix}"));
            fs::write(&file, bytes).map(|()| format!("include_bytes!({file:?})"))
        };
        code += &format!(
            "Asset {{ path: {path:?}, content_type: {content_type:?}, plain: {}, encodings: &[",
            include("", &bytes)?
        );
        for (coding, bytes) in encodings {
            code += &format!("({coding:?}, {}),", include(&format!(".{coding}"), &bytes)?);
        }
        code += "] },\n";
    }
    Ok(fs::write(out.join("assets.rs"), code + "];\n")?)
}

fn link_page(page: &str, build: &str) -> anyhow::Result<String> {
    let (before, rest) = page
        .split_once(TRUNK_ONLY[0])
        .context("the page lacks its Trunk section")?;
    let (_, after) = rest
        .split_once(TRUNK_ONLY[1])
        .context("the page's Trunk section does not end")?;
    Ok(format!(
        r#"{before}<meta name="build" content="{build}">
<link rel="stylesheet" href="/assets/{build}/style.css">
<link rel="manifest" href="/assets/{build}/manifest.json">
<link rel="apple-touch-icon" href="/assets/{build}/icon.png">
<script type="module" src="/assets/{build}/loader.js"></script>{after}"#
    ))
}
