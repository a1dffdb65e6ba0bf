//! `pitlane`, `serve`, `demo` and `open`: runs a sampler in the foreground, and opens its
//! dashboard.

use std::io::{self, IsTerminal};
use std::process::{Command, Stdio};

use pitlane_host::{clock, desktop, environment, os};

use super::output::say;
use crate::run::sampler::{self, Source};
use crate::run::upgrade::PROGRAM_VARIABLE;
use crate::settings::Overrides;
use crate::state::codes::{self, Grant, LIFETIME_MINUTES};
use crate::state::instance::Instance;
use crate::state::paths::Paths;

/// Whether to open the dashboard in a browser once the sampler is ready.
#[derive(Clone, Copy)]
pub enum Browser {
    Open,
    Skip,
}

pub fn run(
    paths: &Paths,
    overrides: Overrides,
    source: Source,
    browser: Browser,
) -> anyhow::Result<()> {
    let is_demo = matches!(source, Source::Demo(_));
    let name = if is_demo { "Pitlane's demo" } else { "Pitlane" };
    sampler::run(paths, overrides, source, |instance| {
        // Errors are ignored, because the sampler has work to do whether or not anyone reads this.
        let _ = say!("{name} is at {}. Ctrl-C stops it.", instance.url());
        let _ = match browser {
            Browser::Open => open(paths, instance),
            Browser::Skip => print_link(paths, instance),
        };
    })
}

/// Opens the dashboard in a browser if it can, and prints the link either way.
pub fn open(paths: &Paths, instance: &Instance) -> io::Result<()> {
    if let Err(error) = open_browser(paths, instance) {
        say!("No browser could be opened here: {error:#}.")?;
    }
    print_link(paths, instance)
}

/// Other users can see a command line, so the browser is given a code that works once.
fn open_browser(paths: &Paths, instance: &Instance) -> anyhow::Result<()> {
    let chosen = environment::variable("BROWSER");
    let has_desktop =
        desktop::is_present_for(None) || environment::variable("WSL_DISTRO_NAME").is_some();
    anyhow::ensure!(has_desktop || chosen.is_some(), "there is no desktop");
    let link = one_time_link(paths, instance)?;
    match chosen {
        Some(browser) => open_with(&browser, &link)?,
        None => open::that_detached(link)?,
    }
    Ok(())
}

/// `browser` is a program, or on macOS and Windows may be an app's name.
fn open_with(browser: &str, link: &str) -> io::Result<()> {
    let mut command = Command::new(browser);
    command
        .arg(link)
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    os::detach(&mut command);
    match command.spawn() {
        Ok(mut child) => drop(std::thread::spawn(move || child.wait())),
        Err(_) => open::with_detached(link, browser)?,
    }
    Ok(())
}

fn one_time_link(paths: &Paths, instance: &Instance) -> anyhow::Result<String> {
    let code = codes::make(paths, Grant::Token, clock::now())?;
    Ok(format!("{}/#code={code}", instance.url()))
}

/// Output that is not a terminal may be a log file, and the token must stay out of those.
fn print_link(paths: &Paths, instance: &Instance) -> io::Result<()> {
    if io::stdout().is_terminal() {
        return say!("The dashboard: {}", instance.link());
    }
    // Nobody reads the service's output in time to use a code.
    let is_service = environment::variable(PROGRAM_VARIABLE).is_some();
    if !is_service && let Ok(link) = one_time_link(paths, instance) {
        say!("The dashboard: {link}")?;
        return say!(
            "That link works once, within {LIFETIME_MINUTES} minutes. `pitlane open` gives another."
        );
    }
    say!("`pitlane open` opens the dashboard.")
}
