//! The commands.

mod arguments;
mod config;
mod doctor;
mod history;
mod hooks;
mod inspect;
mod manual;
mod serve;
mod status;
mod table;

use std::io::{self, Write};
use std::process::ExitCode;

use clap::{CommandFactory, Parser};

use self::arguments::{Arguments, Command, HistoryAction, ServiceAction};
use crate::client::Client;
use crate::instance::{self, Instance};
use crate::paths::Paths;
use crate::sampler::Source;
use crate::service::Service;
use crate::settings::Overrides;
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
        Err(error)
            if error.use_stderr()
                && std::env::args_os()
                    .nth(1)
                    .is_some_and(|command| command == "hook") =>
        {
            Arguments {
                command: Some(Command::Hook { agent: None }),
                serve: Default::default(),
            }
        }
        Err(error) => error.exit(),
    };
    match run(arguments) {
        Ok(code) => code,
        Err(error)
            if error
                .downcast_ref::<io::Error>()
                .is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe) =>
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
    let _ = writeln!(
        io::stderr(),
        "pitlane: {}",
        printable(&format!("{error:#}"))
    );
}

fn run(arguments: Arguments) -> anyhow::Result<ExitCode> {
    let Some(command) = arguments.command else {
        let paths = Paths::find()?;
        match Instance::find(&paths) {
            Some(instance) => {
                if arguments.serve != Default::default() {
                    say!(
                        "A sampler is running already, so the flags are not used. `pitlane service stop` stops it."
                    )?;
                }
                serve::open(&instance)?;
            }
            None => serve::run(&paths, arguments.serve.into(), Source::Agents, true)?,
        }
        return Ok(ExitCode::SUCCESS);
    };
    let client = || Client::find(&Paths::find()?);
    match command {
        Command::Serve(flags) => serve::run(&Paths::find()?, flags.into(), Source::Agents, false)?,
        Command::Demo {
            port,
            extra,
            no_open,
        } => {
            let overrides = Overrides {
                port: Some(port),
                stall_after: Some(crate::demo::STALL_AFTER),
                ..Overrides::default()
            };
            serve::run(
                &Paths::find()?,
                overrides,
                Source::Demo(extra.into()),
                !no_open,
            )?;
        }
        Command::Open => serve::open(&client()?.instance)?,
        Command::Status { json, watch } => status::run(&Paths::find()?, json, watch)?,
        Command::Focus { id } => say!(
            "{}",
            printable(&client()?.command(&pitlane_shared::Command::Focus { id })?)
        )?,
        Command::Inspect { file, json } => inspect::run(&file, json)?,
        Command::History {
            action: Some(HistoryAction::Clear),
            ..
        } => history::clear(&Paths::find()?)?,
        Command::History {
            action: None,
            since,
            json,
            csv,
        } => {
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
            say!(
                "{}",
                Instance::find(&paths)
                    .map_or_else(|| instance::token(&paths), |running| Ok(running.token))?
            )?;
        }
        Command::Hooks { action, agents } => return hooks::run(&Paths::find()?, action, &agents),
        Command::Hook { agent } => crate::hooks::forward::run(agent),
        Command::Service { action } => return service(&Paths::find()?, action),
        Command::Config { init, serve } => config::run(&Paths::find()?, serve.into(), init)?,
        Command::Doctor(flags) => return doctor::run(&Paths::find()?, flags.into()),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "pitlane", &mut script);
            io::stdout().write_all(&script)?;
        }
        Command::Man => manual::write()?,
        Command::DesktopHelper { request } => say!("{}", crate::desktop::helper::run(&request)?)?,
    }
    Ok(ExitCode::SUCCESS)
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
    Ok(
        if matches!(action, ServiceAction::Status) && Instance::find(paths).is_none() {
            3.into()
        } else {
            ExitCode::SUCCESS
        },
    )
}
