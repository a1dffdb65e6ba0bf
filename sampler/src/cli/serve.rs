//! `pitlane`, `serve`, `demo` and `open`: runs a sampler in the foreground, and opens its
//! dashboard.

use pitlane_host::environment;
use std::io::{self, IsTerminal};

use super::output::say;
use crate::run::sampler::{self, Source};
use crate::settings::Overrides;
use crate::state::instance::Instance;
use crate::state::paths::Paths;
use pitlane_host::desktop;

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
            Browser::Open => open(instance),
            Browser::Skip => print_link(instance),
        };
    })
}

/// Opens the dashboard in a browser if it can, and prints the link either way.
pub fn open(instance: &Instance) -> io::Result<()> {
    let has_browser =
        desktop::is_present_for(None) || environment::variable("WSL_DISTRO_NAME").is_some();
    let has_opened = match environment::variable("BROWSER") {
        Some(browser) => open::with_detached(instance.link(), browser).is_ok(),
        None => has_browser && open::that_detached(instance.link()).is_ok(),
    };
    if !has_opened {
        say!("No browser could be opened here.")?;
    }
    print_link(instance)
}

/// Output that is not a terminal may be a log file, and the token must stay out of those.
fn print_link(instance: &Instance) -> io::Result<()> {
    if io::stdout().is_terminal() {
        say!("The dashboard: {}", instance.link())
    } else {
        say!(
            "The dashboard: {}/#token=TOKEN, with the one that `pitlane token` prints.",
            instance.url()
        )
    }
}
