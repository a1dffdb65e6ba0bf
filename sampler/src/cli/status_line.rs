//! `pitlane status --line`: the board for a status bar.

use std::time::Duration;

use pitlane_core::text::{escape_xml, printable, printable_json};
use pitlane_shared::view::filter::Group;
use pitlane_shared::view::waiting::{self, Entry};
use pitlane_shared::view::{caption, naming};
use pitlane_shared::{Board, Session, words};
use serde_json::json;

use super::arguments::LineFormat;
use super::output::say;
use super::{counts, width};
use crate::client::Client;
use crate::state::paths::Paths;
use crate::state::program;

/// A prompt or a bar must not hang with the sampler.
const TIME_LIMIT: Duration = Duration::from_millis(500);
const SEPARATOR: &str = " · ";
const TMUX_TITLE_WIDTH: usize = 24;
const MENU_WIDTH: usize = 80;
const MENU_SESSIONS: usize = 30;

/// A session in a menu or a tooltip.
struct Item<'a> {
    session: &'a Session,
    /// One on the session, and perhaps one on what it waits for.
    lines: Vec<String>,
}

pub fn run(paths: &Paths, format: LineFormat) -> anyhow::Result<()> {
    let Ok(client) = Client::find_with_time_limit(paths, TIME_LIMIT) else {
        return Ok(());
    };
    // An empty line would pass for "nothing waits".
    let (board, counts) = match client.board() {
        Ok(board) => {
            let counts = counts::of(&board);
            (board, counts)
        }
        Err(_) => {
            let counts = vec![(Group::Unreachable, "Pitlane does not answer".into())];
            (Board::default(), counts)
        }
    };
    let listing = || listing(&board, &client.waits(&board));
    let text = match format {
        LineFormat::Plain => plain(&counts),
        LineFormat::Tmux => tmux(&board, &counts),
        LineFormat::Waybar => waybar(listing(), &counts),
        LineFormat::Xbar => menu(listing(), &counts, paths, "")?,
        // xbar refuses a parameter that it does not know.
        LineFormat::Swiftbar => menu(listing(), &counts, paths, " symbolize=false")?,
    };
    Ok(say!("{text}")?)
}

fn plain(counts: &[(Group, String)]) -> String {
    let words: Vec<&str> = counts.iter().map(|(_, words)| words.as_str()).collect();
    words.join(SEPARATOR)
}

/// The counts, and then the title of the first that waits, since tmux cuts the end off.
fn tmux(board: &Board, counts: &[(Group, String)]) -> String {
    let styled = |(group, words): &(Group, String)| match group {
        Group::NeedsYou => format!("#[fg=black,bg=yellow,bold] {words} #[default]"),
        Group::Failed | Group::Crashed => format!("#[fg=white,bg=red,bold] {words} #[default]"),
        _ => words.clone(),
    };
    let mut parts: Vec<String> = counts.iter().map(styled).collect();
    let first = waiting::entries(board).into_iter().next();
    if let Some(session) = first.and_then(|entry| board.session(&entry.session)) {
        let title = width::cut_end(&printable(caption::title(session)), TMUX_TITLE_WIDTH);
        parts.push(format!("#{} {title}", session.number).replace('#', "##"));
    }
    parts.join(SEPARATOR)
}

fn waybar(listing: Vec<Item>, counts: &[(Group, String)]) -> String {
    let entries: Vec<String> = listing
        .iter()
        .map(|item| item.lines.join("\n    "))
        .collect();
    // waybar reads it as Pango markup.
    let tooltip = escape_xml(&entries.join("\n"));
    let class = counts.first().map(|(group, _)| group.tone());
    let module = json!({"text": plain(counts), "tooltip": tooltip, "class": class, "alt": class});
    printable_json(&module.to_string())
}

fn menu(
    listing: Vec<Item>,
    counts: &[(Group, String)],
    paths: &Paths,
    own_parameters: &str,
) -> anyhow::Result<String> {
    let program = program::lasting_path(paths)?;
    let runs = format!("bash=\"{}\" terminal=false refresh=true", program.display());
    let mut items = vec![plain(counts), "---".into()];
    for Item { session, lines } in listing {
        for (line, indent) in lines.iter().zip(["", "↳ "]) {
            // A bar would begin the item's parameters. No line begins with a user's dash, which
            // makes a submenu.
            let text = line.replace('|', "¦");
            items.push(format!(
                "{indent}{text} | {runs} param1=focus param2={} emojize=false \
                 ansi=false{own_parameters}",
                session.id
            ));
        }
    }
    items.push("---".into());
    items.push(format!("Open the dashboard | {runs} param1=open"));
    Ok(items.join("\n"))
}

/// The most urgent sessions.
fn listing<'a>(board: &'a Board, entries: &[Entry]) -> Vec<Item<'a>> {
    let mut listing = Vec::new();
    for session in waiting::most_urgent_first(board)
        .into_iter()
        .take(MENU_SESSIONS)
    {
        let name = width::cut_end(&naming::describe(board, session), MENU_WIDTH * 3 / 4);
        let heading = format!("{name}{SEPARATOR}{}", words::state(session));
        let wait = entries.iter().find(|entry| entry.session == session.id);
        let lines = [Some(heading), wait.map(Entry::text_on_one_line)]
            .into_iter()
            .flatten();
        let lines = lines.map(|line| width::cut_end(&printable(&line), MENU_WIDTH));
        listing.push(Item {
            session,
            lines: lines.collect(),
        });
    }
    listing
}
