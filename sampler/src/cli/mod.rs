//! The commands.

mod answering;
mod arguments;
mod config;
mod counts;
mod devices;
mod doctor;
mod history;
mod history_csv;
mod hook;
mod hooks;
mod inspect;
mod manual;
mod output;
mod privacy;
mod progress;
mod recap;
mod self_test;
mod serve;
mod sessions;
mod setup;
mod status;
mod status_line;
mod table;
mod watch;
mod width;

use std::io::{self, Write};
use std::process::ExitCode;

use clap::{CommandFactory, Parser};

use self::arguments::{Arguments, Command, DevicesAction, HistoryAction, Serve, ServiceAction};
use self::history::Format;
use self::output::{complain, is_broken_pipe, say};
use self::serve::Browser;
use crate::client::Client;
use crate::run::sampler::Source;
use crate::service::Service;
use crate::settings::Overrides;
use crate::state::instance::Instance;
use crate::state::paths::Paths;
use crate::state::{program, token};

/// `pitlane service status` exits with this when no sampler runs, as `systemctl status` does.
const NOT_RUNNING_EXIT_CODE: u8 = 3;

pub fn main() -> ExitCode {
    match run(parse_arguments()) {
        Ok(code) => code,
        Err(error) if is_broken_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            complain(&error);
            ExitCode::FAILURE
        }
    }
}

/// Exits if the arguments are wrong, or ask for the help or the version.
fn parse_arguments() -> Arguments {
    let error = match Arguments::try_parse() {
        Ok(arguments) => return arguments,
        Err(error) => error,
    };
    // A hook that a later version installed must not fail in this one either.
    let is_hook = std::env::args_os()
        .nth(1)
        .is_some_and(|command| command == "hook");
    if is_hook && error.use_stderr() {
        return Arguments {
            command: Some(Command::Hook {
                agent: None,
                background: false,
                usage: false,
            }),
            serve: Serve::default(),
        };
    }
    error.exit()
}

fn run(arguments: Arguments) -> anyhow::Result<ExitCode> {
    let is_for_a_person = !matches!(
        arguments.command,
        Some(
            Command::Hook { .. }
                | Command::DesktopHelper { .. }
                | Command::StandIn
                | Command::Status { line: true, .. }
        )
    );
    if is_for_a_person
        && let Ok(paths) = Paths::find()
        && let Err(error) = program::renew_kept_copy(&paths)
    {
        complain(&error);
    }
    let Some(command) = arguments.command else {
        open_or_serve(&Paths::find()?, arguments.serve)?;
        return Ok(ExitCode::SUCCESS);
    };
    match command {
        Command::Serve(flags) => {
            serve::run(&Paths::find()?, flags.into(), Source::Agents, Browser::Skip)?;
        }
        Command::Demo {
            port,
            extra,
            no_open,
        } => {
            let browser = if no_open {
                Browser::Skip
            } else {
                Browser::Open
            };
            demo(&Paths::find()?, port, extra, browser)?;
        }
        Command::Open => {
            let paths = Paths::find()?;
            serve::open(&paths, &Client::find(&paths)?.instance)?;
        }
        Command::Setup(flags) => return setup::run(&Paths::find()?, &flags),
        Command::Status {
            line: true, format, ..
        } => status_line::run(&Paths::find()?, format)?,
        Command::Status {
            watch: true,
            json,
            popup,
            ..
        } => status::follow(&Paths::find()?, json, popup)?,
        Command::Status { json, .. } => status::print_once(&client()?, json)?,
        Command::Focus { id, next } => sessions::focus(&client()?, id.as_deref(), next)?,
        Command::Recap { json } => recap::run(&Paths::find()?, json)?,
        Command::Dismiss { session, .. } => sessions::dismiss(&client()?, session.as_deref())?,
        Command::Mute { session, off } => sessions::mute(&client()?, &session, !off)?,
        Command::Snooze { how_long } => sessions::snooze(&client()?, &how_long)?,
        Command::Inspect {
            file, redact: true, ..
        } => inspect::redact(&file)?,
        Command::Inspect { file, json, .. } => inspect::run(&file, json)?,
        Command::History {
            action: Some(HistoryAction::Clear),
            ..
        } => history::clear(&Paths::find()?)?,
        Command::History {
            action: None,
            since,
            json,
            csv,
            search,
            by,
        } => {
            let format = Format::from_flags(json, csv, by);
            history::show(&Paths::find()?, since.as_deref(), search, format)?;
        }
        Command::Privacy { switch } => privacy::run(&Paths::find()?, switch)?,
        Command::Token => print_token(&Paths::find()?)?,
        Command::Pair { read_only, json } => devices::pair(&Paths::find()?, read_only, json)?,
        Command::Devices { action: None } => devices::list(&Paths::find()?)?,
        Command::Devices {
            action: Some(DevicesAction::Revoke { name }),
        } => devices::revoke(&Paths::find()?, &name)?,
        Command::Hooks {
            action,
            agents,
            answer,
        } => return hooks::run(&Paths::find()?, action, &agents, answer),
        Command::Hook {
            agent,
            background,
            usage,
        } => hook::run(agent, background, usage),
        Command::Service { action } => return service(&Paths::find()?, action),
        Command::Config { init, serve } => config::run(&Paths::find()?, serve.into(), init)?,
        Command::Doctor {
            self_test: true, ..
        } => return self_test::run(&Paths::find()?),
        Command::Doctor { serve, .. } => return doctor::run(&Paths::find()?, serve.into()),
        Command::StandIn => self_test::stand_in::run()?,
        Command::Completions { shell } => print_completions(shell)?,
        Command::Man => manual::write()?,
        Command::DesktopHelper { request } => {
            let answer = pitlane_host::desktop::helper::run(&request)?;
            say!("{answer}")?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

/// `pitlane` with no command opens the dashboard, and first starts a sampler if none runs.
fn open_or_serve(paths: &Paths, flags: Serve) -> anyhow::Result<()> {
    let Some(instance) = Instance::find(paths) else {
        return serve::run(paths, flags.into(), Source::Agents, Browser::Open);
    };
    if flags != Serve::default() {
        say!(
            "A sampler is running already, so the flags are not used. \
             `pitlane service stop` stops it."
        )?;
    }
    serve::open(paths, &instance)?;
    Ok(())
}

fn demo(paths: &Paths, port: u16, extra_cars: u16, browser: Browser) -> anyhow::Result<()> {
    let overrides = Overrides {
        port: Some(port),
        stall_after: Some(crate::run::demo::STALL_AFTER),
        ..Overrides::default()
    };
    serve::run(paths, overrides, Source::Demo(extra_cars.into()), browser)
}

fn client() -> anyhow::Result<Client> {
    Client::find(&Paths::find()?)
}

fn print_token(paths: &Paths) -> anyhow::Result<()> {
    let token = match Instance::find(paths) {
        Some(running) => running.token,
        None => token::load(paths)?,
    };
    say!("{token}")?;
    Ok(())
}

fn print_completions(shell: clap_complete::Shell) -> io::Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), "pitlane", &mut script);
    io::stdout().write_all(&script)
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
    if matches!(action, ServiceAction::Status) && Instance::find(paths).is_none() {
        return Ok(ExitCode::from(NOT_RUNNING_EXIT_CODE));
    }
    Ok(ExitCode::SUCCESS)
}
