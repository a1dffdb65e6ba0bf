//! `pitlane`, `serve`, `demo` and `open`: a sampler in the foreground, and the way to its dashboard.

use std::io::{self, IsTerminal};

use super::say;
use crate::desktop;
use crate::instance::Instance;
use crate::paths::{self, Paths};
use crate::sampler::{self, Source};
use crate::settings::Overrides;

pub fn run(paths: &Paths, overrides: Overrides, source: Source, opens: bool) -> anyhow::Result<()> {
    let is_demo = matches!(source, Source::Demo(_));
    sampler::run(paths, overrides, source, |instance| {
        // The sampler has work to do whether or not anyone reads this.
        let _ = say!(
            "Pitlane{} is at {}. Ctrl-C stops it.",
            if is_demo { "'s demo" } else { "" },
            instance.url()
        );
        let _ = if opens {
            open(instance)
        } else {
            tell_link(instance)
        };
    })
}

/// Output that is not a terminal may be a log file, and the token must stay out of those.
fn tell_link(instance: &Instance) -> io::Result<()> {
    if io::stdout().is_terminal() {
        say!("The dashboard: {}", instance.link())
    } else {
        say!(
            "The dashboard: {}/#token=TOKEN, with the one that `pitlane token` prints.",
            instance.url()
        )
    }
}

pub fn open(instance: &Instance) -> io::Result<()> {
    let has_browser = desktop::is_present() || paths::variable("WSL_DISTRO_NAME").is_some();
    let opened = match paths::variable("BROWSER") {
        Some(browser) => open::with_detached(instance.link(), browser).is_ok(),
        None => has_browser && open::that_detached(instance.link()).is_ok(),
    };
    if !opened {
        say!("No browser could be opened here.")?;
    }
    tell_link(instance)
}
