//! The commands.

mod arguments;
mod doctor;
mod history;
mod hooks;
mod inspect;
mod status;
mod table;

use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;

use anyhow::{Context, ensure};
use clap::{CommandFactory, Parser};

use self::arguments::{Arguments, Command, HistoryAction, ServiceAction};
use crate::client::Client;
use crate::instance::{self, Instance};
use crate::paths::{self, Paths};
use crate::sampler::{self, Source};
use crate::service::Service;
use crate::settings::{Overrides, Settings, SettingsFile};
use crate::text::printable;

/// Prints a line. Unlike `println!` it returns an error, and does not panic, when the reader has gone.
macro_rules! say {
    ($($words:tt)*) => {{
        use std::io::Write as _;
        writeln!(std::io::stdout(), $($words)*)
    }};
}
use say;

pub fn main() -> ExitCode {
    let arguments = match Arguments::try_parse() {
        Ok(arguments) => arguments,
        // A hook that a later version installed must not fail in this one either.
        Err(error) if error.use_stderr() && std::env::args_os().nth(1).is_some_and(|command| command == "hook") => {
            Arguments { command: Some(Command::Hook { agent: None }), serve: Default::default() }
        }
        Err(error) => error.exit(),
    };
    if let Some(Command::Hook { agent }) = arguments.command {
        crate::hooks::forward::run(agent);
        return ExitCode::SUCCESS;
    }
    match run(arguments) {
        Ok(code) => code,
        Err(error)
            if error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe) =>
        {
            ExitCode::SUCCESS
        }
        Err(error) => {
            complain(&error);
            ExitCode::FAILURE
        }
    }
}

fn complain(error: &anyhow::Error) {
    let _ = writeln!(io::stderr(), "pitlane: {}", printable(&format!("{error:#}")));
}

fn run(arguments: Arguments) -> anyhow::Result<ExitCode> {
    let Some(command) = arguments.command else {
        let paths = Paths::find()?;
        match Instance::find(&paths) {
            Some(instance) => {
                if arguments.serve != Default::default() {
                    say!("A sampler is running already, so the flags are not used. `pitlane service stop` stops it.")?;
                }
                open(&instance)?;
            }
            None => serve(&paths, arguments.serve.into(), Source::Agents, true)?,
        }
        return Ok(ExitCode::SUCCESS);
    };
    let client = || Client::find(&Paths::find()?);
    match command {
        Command::Serve(flags) => serve(&Paths::find()?, flags.into(), Source::Agents, false)?,
        Command::Demo { port, extra, no_open } => {
            let overrides =
                Overrides { port: Some(port), stall_after: Some(crate::demo::STALL_AFTER), ..Overrides::default() };
            serve(&Paths::find()?, overrides, Source::Demo(extra.into()), !no_open)?;
        }
        Command::Open => open(&client()?.instance)?,
        Command::Status { json, watch } => status::run(&Paths::find()?, json, watch)?,
        Command::Focus { id } => say!("{}", printable(&client()?.command(&pitlane_shared::Command::Focus { id })?))?,
        Command::Inspect { file, json } => inspect::run(&file, json)?,
        Command::History { action: Some(HistoryAction::Clear), .. } => history::clear(&Paths::find()?)?,
        Command::History { action: None, since, json, csv } => {
            let format = [(json, history::Format::Json), (csv, history::Format::Csv)]
                .into_iter()
                .find(|(is_chosen, _)| *is_chosen);
            history::show(
                &Paths::find()?,
                since.as_deref(),
                &format.map_or(history::Format::Table, |(_, format)| format),
            )?;
        }
        Command::Token => {
            let paths = Paths::find()?;
            say!("{}", Instance::find(&paths).map_or_else(|| instance::token(&paths), |running| Ok(running.token))?)?;
        }
        Command::Hooks { action, agents } => return hooks::run(&Paths::find()?, action, &agents),
        Command::Hook { .. } => {}
        Command::Service { action } => return service(&Paths::find()?, action),
        Command::Config { init, serve } => config(&Paths::find()?, serve.into(), init)?,
        Command::Doctor(flags) => return doctor::run(&Paths::find()?, flags.into()),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "pitlane", &mut script);
            io::stdout().write_all(&script)?;
        }
        Command::Man => write_manual()?,
        Command::DesktopHelper { request } => say!("{}", crate::desktop::helper::run(&request)?)?,
    }
    Ok(ExitCode::SUCCESS)
}

fn serve(paths: &Paths, overrides: Overrides, source: Source, opens: bool) -> anyhow::Result<()> {
    let is_demo = matches!(source, Source::Demo(_));
    sampler::run(paths, overrides, source, |instance| {
        // The sampler has work to do whether or not anyone reads this.
        let _ = say!("Pitlane{} is at {}. Ctrl-C stops it.", if is_demo { "'s demo" } else { "" }, instance.url());
        let _ = if opens { open(instance) } else { tell_link(instance) };
    })
}

/// Output that is not a terminal may be a log file, and the token must stay out of those.
fn tell_link(instance: &Instance) -> io::Result<()> {
    if io::stdout().is_terminal() {
        say!("The dashboard: {}", instance.link())
    } else {
        say!("The dashboard: {}/#token=TOKEN, with the one that `pitlane token` prints.", instance.url())
    }
}

fn open(instance: &Instance) -> io::Result<()> {
    let has_desktop = !cfg!(target_os = "linux")
        || ["DISPLAY", "WAYLAND_DISPLAY", "WSL_DISTRO_NAME"].iter().any(|name| paths::variable(name).is_some());
    let opened = match paths::variable("BROWSER") {
        Some(browser) => open::with_detached(instance.link(), browser).is_ok(),
        None => has_desktop && open::that_detached(instance.link()).is_ok(),
    };
    if !opened {
        say!("No browser could be opened here.")?;
    }
    tell_link(instance)
}

fn service(paths: &Paths, action: ServiceAction) -> anyhow::Result<ExitCode> {
    let service = Service::new(paths)?;
    let report = match action {
        ServiceAction::Install => service.install()?,
        ServiceAction::Uninstall => service.uninstall()?,
        ServiceAction::Start => service.start()?,
        ServiceAction::Stop => service.stop()?,
        ServiceAction::Status => service.status(),
        ServiceAction::Supervise => service.supervise()?,
    };
    say!("{report}")?;
    // As `systemctl status` does.
    Ok(if matches!(action, ServiceAction::Status) && Instance::find(paths).is_none() {
        3.into()
    } else {
        ExitCode::SUCCESS
    })
}

fn config(paths: &Paths, overrides: Overrides, init: bool) -> anyhow::Result<()> {
    if init {
        let path = overrides.chosen_file().unwrap_or_else(|| paths.settings());
        ensure!(path.symlink_metadata().is_err(), "{} exists already, and is left as it is", path.display());
        let example = format!(
            "## Pitlane's settings, with their defaults. Remove a single `#` to change one.\n\n{}",
            Settings::default().to_yaml(true)
        );
        paths::write_atomically(&std::path::absolute(&path)?, example.as_bytes())
            .with_context(|| format!("cannot write {}", path.display()))?;
        return Ok(say!("Wrote {}.", path.display())?);
    }
    let file = SettingsFile::open(paths, overrides)?;
    let mut settings = Settings::clone(&file.current());
    let in_force = crate::alerts::Preferences(Some(paths.preferences())).load(&settings.notify);
    say!(
        "# {}{}",
        file.path.display(),
        if file.path.exists() { "" } else { " (not there; `pitlane config --init` writes an example)" }
    )?;
    if std::mem::replace(&mut settings.notify, in_force.clone())
        != (pitlane_shared::AlertSettings { snoozed_until: None, ..in_force })
    {
        say!("# Some of `notify` was switched in the dashboard.")?;
    }
    Ok(say!("{}", settings.to_yaml(false).trim_end())?)
}

/// One page, with each command's own help as a section.
fn write_manual() -> anyhow::Result<()> {
    let mut command = Arguments::command().disable_help_subcommand(true);
    command.build();
    let (page, out) = (clap_mangen::Man::new(command.clone()), &mut io::stdout());
    page.render_title(out)?;
    page.render_name_section(out)?;
    page.render_synopsis_section(out)?;
    page.render_description_section(out)?;
    page.render_options_section(out)?;
    say!(".SH COMMANDS")?;
    for subcommand in command.get_subcommands_mut().filter(|subcommand| !subcommand.is_hide_set()) {
        let help = subcommand.render_help().to_string().replace('-', "\\-");
        say!(".SS {}\n.nf\n{help}.fi", subcommand.get_name())?;
    }
    Ok(())
}
