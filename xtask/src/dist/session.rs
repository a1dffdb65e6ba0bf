//! Tries an installed program as a new user would: in an empty home, with no Rust.

use std::ffi::OsStr;
use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, ensure};

use crate::commands::output;

/// A command that has `home` for its home, and no Rust on its `PATH`.
pub fn as_new_user(program: impl AsRef<OsStr>, home: &Path) -> anyhow::Result<Command> {
    let own_path = std::env::var_os("PATH").unwrap_or_default();
    let rust = ["cargo", "rustc"].map(|name| format!("{name}{}", std::env::consts::EXE_SUFFIX));
    let has_no_rust =
        |folder: &std::path::PathBuf| rust.iter().all(|name| !folder.join(name).exists());
    let path = std::env::join_paths(std::env::split_paths(&own_path).filter(has_no_rust))?;
    let mut command = Command::new(program);
    command
        .current_dir(home)
        .env_clear()
        .env("PATH", path)
        .envs(std::env::var_os("SystemRoot").map(|root| ("SystemRoot", root)))
        .envs(["HOME", "USERPROFILE", "APPDATA", "LOCALAPPDATA"].map(|name| (name, home)))
        .env("PITLANE_TOKEN", "t")
        .env("PITLANE_PROCESS_ROOT", std::process::id().to_string());
    Ok(command)
}

/// Serves from `home`, in which a registry entry names this very process.
pub fn see_a_session(program: &Path, home: &Path) -> anyhow::Result<()> {
    let registry = home.join(".claude/sessions");
    fs::create_dir_all(&registry)?;
    fs::write(
        registry.join(format!("{}.json", std::process::id())),
        r#"{"sessionId":"s","cwd":"/packaged","status":"busy"}"#,
    )?;
    let mut serve = as_new_user(program, home)?;
    let mut sampler = serve
        .args(["serve", "--port", "0"])
        .stdout(Stdio::piped())
        .spawn()?;
    let greeting = sampler
        .stdout
        .as_mut()
        .and_then(|out| BufReader::new(out).lines().next()?.ok())
        .unwrap_or_default();
    let checked = check_serving(&greeting);
    output(as_new_user(program, home)?.args(["service", "stop"]))?;
    let exit = sampler.wait()?;
    checked?;
    ensure!(exit.success(), "it did not stop cleanly");
    Ok(())
}

fn check_serving(greeting: &str) -> anyhow::Result<()> {
    let (address, _) = greeting
        .split_once("http://")
        .and_then(|(_, rest)| rest.split_once(". "))
        .context("the sampler did not start")?;
    let get = |path: &str| {
        let mut connection = TcpStream::connect(address)?;
        write!(
            connection,
            "GET {path} HTTP/1.0\r\nHost: localhost\r\nAuthorization: Bearer t\r\n\r\n"
        )?;
        let mut answer = Vec::new();
        connection.read_to_end(&mut answer)?;
        anyhow::Ok(String::from_utf8_lossy(&answer).into_owned())
    };
    let page = get("/")?;
    let loader = page
        .split('"')
        .find(|part| part.ends_with("loader.js"))
        .context("the page has no loader")?;
    let wasm = get(&loader.replace("loader.js", "pitlane-web_bg.wasm"))?;
    ensure!(
        wasm.contains("\r\n\r\n\0asm") && wasm.len() > 100_000,
        "the dashboard is empty"
    );
    let state = get("/api/state")?;
    ensure!(
        state.contains(r#""name":"packaged""#) && state.contains(r#""state":"thinking""#),
        "it sees no session: {state}"
    );
    Ok(())
}
