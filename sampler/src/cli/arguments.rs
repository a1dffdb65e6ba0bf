//! The command line. The doc comments in this file are the text of `--help`.

use std::path::PathBuf;

use clap::builder::PossibleValuesParser;
use clap::{Args, Parser, Subcommand};

use crate::settings::Overrides;

/// Shows at a glance which of your coding agents is working, needs you, or has died.
///
/// With no command it opens the dashboard, first starting the sampler in the foreground if none
/// runs.
#[derive(Parser)]
#[command(name = "pitlane", version, args_conflicts_with_subcommands = true)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Option<Command>,
    #[command(flatten)]
    pub serve: Serve,
}

#[derive(Subcommand)]
pub enum Command {
    /// Run the sampler in the foreground, and open nothing
    Serve(Serve),
    /// Open the running sampler's dashboard in a browser
    Open,
    /// Set up the service, hooks and answering, one question at a time
    Setup(Setup),
    /// Print the board, the most urgent first
    Status {
        /// Print what /api/state returns; with --watch, a line for each change
        #[arg(long)]
        json: bool,
        /// Keep it up to date; on a terminal, with keys to go there, dismiss and answer
        #[arg(long)]
        watch: bool,
        /// With --watch: leave after going to a session, so that a popup closes
        #[arg(long, requires = "watch", conflicts_with = "json")]
        popup: bool,
        /// Print one line for a status bar, or nothing if no sampler runs
        #[arg(long, conflicts_with_all = ["json", "watch"])]
        line: bool,
        /// With --line: the bar that reads it
        #[arg(long, value_enum, default_value = "plain", requires = "line")]
        format: LineFormat,
    },
    /// Go to a session's terminal
    Focus {
        /// Its number, or a part of its title, branch or repository [default: the most urgent]
        #[arg(value_name = "SESSION")]
        id: Option<String>,
        /// Go round those that wait, one at each call
        #[arg(long, conflicts_with = "id")]
        next: bool,
    },
    /// Print what has happened since you last looked
    Recap {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Take a session that is done, has failed or has crashed off the list of what waits
    #[command(group(clap::ArgGroup::new("which").required(true)))]
    Dismiss {
        /// Its number, or a part of its title, branch or repository
        #[arg(group = "which")]
        session: Option<String>,
        /// Dismiss them all. Open requests stay
        #[arg(long, group = "which")]
        all: bool,
    },
    /// Give no alerts for one session
    Mute {
        /// Its number, or a part of its title, branch or repository
        session: String,
        /// Give them again
        #[arg(long)]
        off: bool,
    },
    /// Hold all alerts for a while
    Snooze {
        /// Minutes, a span such as `2h`, or `off`
        #[arg(default_value = "30m")]
        how_long: String,
    },
    /// Read one log of any agent, with no sampler
    Inspect {
        file: PathBuf,
        /// Print an array of sessions, as of the log's last line
        #[arg(long)]
        json: bool,
        /// Print the log itself with every text replaced, fit to attach to a bug report
        #[arg(long, conflicts_with = "json")]
        redact: bool,
    },
    /// Print where the time, tokens and money went, whether or not a sampler runs
    #[command(args_conflicts_with_subcommands = true)]
    History {
        #[command(subcommand)]
        action: Option<HistoryAction>,
        /// `today`, `yesterday`, a span such as `7d`, or a date [default: all that is kept]
        #[arg(long, value_name = "WHEN")]
        since: Option<String>,
        /// Print JSON
        #[arg(long)]
        json: bool,
        /// Print CSV, a row for each session
        #[arg(long, conflicts_with = "json")]
        csv: bool,
        /// Only sessions with these words in their title, folder, branch, model or id; prints their
        /// resume commands
        #[arg(long, value_name = "WORDS")]
        search: Option<String>,
        /// Print totals in place of sessions
        #[arg(long, value_enum, conflicts_with_all = ["json", "csv"])]
        by: Option<Grouping>,
    },
    /// Show made-up agents in every state, apart from your real ones
    Demo {
        /// The port to listen on
        #[arg(long, default_value_t = 7224)]
        port: u16,
        /// Add so many busy cars
        #[arg(
            long,
            default_value_t = 0,
            value_name = "CARS",
            value_parser = clap::value_parser!(u16).range(..=2000)
        )]
        extra: u16,
        /// Do not open a browser
        #[arg(long)]
        no_open: bool,
    },
    /// Hide or show titles, commands, paths and the words of conversations
    Privacy {
        /// [default: say which it is]
        #[arg(value_enum)]
        switch: Option<OnOrOff>,
    },
    /// Print the token, for curl and scripts
    Token,
    /// Print a link and a QR code that let a browser or a phone answer agents
    Pair {
        /// Let it only look
        #[arg(long)]
        read_only: bool,
        /// Print the link and its code as JSON
        #[arg(long)]
        json: bool,
    },
    /// List the paired devices
    Devices {
        #[command(subcommand)]
        action: Option<DevicesAction>,
    },
    /// Set up agents' hooks, which are optional
    Hooks {
        #[arg(value_enum)]
        action: HooksAction,
        /// [default: each agent whose folder exists, but those that must be named]
        #[arg(value_name = "AGENT", value_parser = agent_parser())]
        agents: Vec<String>,
        /// With install: also let paired devices answer, prompt and interrupt the agents
        #[arg(long)]
        answer: bool,
    },
    /// Forward a hook's payload from standard input; prints nothing and always succeeds
    Hook {
        /// The agent that sends it: one that Pitlane knows, or any other name
        #[arg(long)]
        agent: Option<String>,
        /// The sender does not wait for it, so it may take seconds
        #[arg(long)]
        background: bool,
        /// It is cost and usage limits, from the plugin that `hooks install` adds
        #[arg(long)]
        usage: bool,
    },
    /// Run the sampler in the background, from log-in on
    Service {
        #[arg(value_enum)]
        action: ServiceAction,
    },
    /// Print the path of the settings and the values in force
    Config {
        /// Write a commented example there, if there is no file yet
        #[arg(long)]
        init: bool,
        #[command(flatten)]
        serve: Serve,
    },
    /// Find out why an agent does not show, or an alert does not come; exits with 1 if anything is
    /// wrong
    Doctor {
        /// Try it all on a stand-in agent in this terminal, and print a report fit for a bug
        /// tracker
        #[arg(long, conflicts_with_all = ["port", "host", "config", "nats", "name"])]
        self_test: bool,
        #[command(flatten)]
        serve: Serve,
    },
    #[command(hide = true)]
    StandIn,
    /// Print completions for a shell
    Completions { shell: clap_complete::Shell },
    /// Print the manual page
    #[command(hide = true)]
    Man,
    #[command(name = pitlane_host::desktop::helper::COMMAND, hide = true)]
    DesktopHelper { request: Vec<String> },
}

#[derive(Subcommand)]
pub enum HistoryAction {
    /// Erase it. The agents' own logs stay
    Clear,
}

#[derive(Subcommand)]
pub enum DevicesAction {
    /// Take away a device's key, and the keys of the devices that it paired
    Revoke { name: String },
}

#[derive(Args, Default, PartialEq)]
#[command(after_help = "With any flag it asks nothing, and does only what the flags name.")]
pub struct Setup {
    /// The service, the hooks and a test alert, but not answering
    #[arg(long, short)]
    pub yes: bool,
    /// Install the service
    #[arg(long)]
    pub service: bool,
    /// Install the hooks
    #[arg(long)]
    pub hooks: bool,
    /// Install the hooks, and turn answering on
    #[arg(long)]
    pub answer: bool,
    /// Give a test alert
    #[arg(long)]
    pub test_alert: bool,
    /// Take out the service, the hooks and answering
    #[arg(long, conflicts_with_all = ["service", "hooks", "answer", "test_alert"])]
    pub undo: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum LineFormat {
    Plain,
    Tmux,
    Waybar,
    Swiftbar,
    Xbar,
}

#[derive(Args, Default, PartialEq)]
pub struct Serve {
    /// The port to listen on [default: 7223]
    #[arg(long)]
    port: Option<u16>,
    /// The address to listen on [default: 127.0.0.1]
    #[arg(long)]
    host: Option<String>,
    /// The settings file [default: pitlane/config.yaml in your config folder]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Share one board with other machines through this NATS server
    #[arg(long, value_name = "URL")]
    nats: Option<String>,
    /// This machine's name on the board [default: its host name]
    #[arg(long, value_name = "HOST")]
    name: Option<String>,
}

impl From<Serve> for Overrides {
    fn from(flags: Serve) -> Self {
        Self {
            file: flags.config,
            host: flags.host,
            port: flags.port,
            nats: flags.nats,
            name: flags.name,
            stall_after: None,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum HooksAction {
    /// Add Pitlane's hooks, and show what changed
    Install,
    /// Take them out again
    Uninstall,
    /// Say whether they are in place
    Status,
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum ServiceAction {
    /// Start it now and at every log-in
    Install,
    /// Stop it, and start it no more
    Uninstall,
    /// Start it now
    Start,
    /// Stop it until the next log-in
    Stop,
    /// Say whether it runs; exits with 3 if not
    Status,
    #[value(hide = true)]
    Supervise,
}

fn agent_parser() -> PossibleValuesParser {
    let names = pitlane_agents::all::with_own_files().map(|agent| agent.description.id);
    PossibleValuesParser::new(names)
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum OnOrOff {
    On,
    Off,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Grouping {
    Day,
    Project,
    Repository,
    Branch,
    Agent,
    Model,
}
