//! `pitlane focus`, `mute`, `dismiss` and `snooze`.

use anyhow::{Context, bail, ensure};
use pitlane_core::text::{one_line, printable};
use pitlane_shared::view::{naming, waiting};
use pitlane_shared::{Action, Board, Command, Session, State, words};

use super::output::{Listed, say};
use crate::client::Client;

pub fn focus(client: &Client, name: Option<&str>, is_next: bool) -> anyhow::Result<()> {
    let message = match name {
        Some(name) => {
            let id = Some(find(&client.board()?, name, is_running)?.id.clone());
            client.command(&Command::Focus { id })?
        }
        None if is_next => client.command(&Action::FocusNext)?,
        None => client.command(&Command::Focus { id: None })?,
    };
    Ok(say!("{}", printable(&message))?)
}

pub fn mute(client: &Client, name: &str, muted: bool) -> anyhow::Result<()> {
    let board = client.board()?;
    let session = find(&board, name, is_running)?;
    let id = session.id.clone();
    client.command(&Command::Mute { id, muted })?;
    let verb = if muted { "Muted" } else { "Unmuted" };
    Ok(say!("{verb} {}", describe(&board, session))?)
}

/// With no name, it dismisses all that can be.
pub fn dismiss(client: &Client, name: Option<&str>) -> anyhow::Result<()> {
    let board = client.board()?;
    let sessions: Vec<&Session> = match name {
        Some(name) => {
            let session = find(&board, name, waiting::can_dismiss)?;
            ensure!(
                waiting::can_dismiss(session),
                "there is nothing to dismiss in {} ({})",
                describe(&board, session),
                words::state(session)
            );
            vec![session]
        }
        None => board
            .sessions
            .iter()
            .filter(|one| waiting::can_dismiss(one))
            .collect(),
    };
    // All is done before any is told, so that a closed pipe cannot stop it halfway.
    let mut lines = Vec::new();
    for session in sessions {
        let has_ended = session.state == State::Ended;
        let detail = if has_ended {
            client.detail(&session.id).ok()
        } else {
            None
        };
        let id = session.id.clone();
        client.command(&Command::Dismiss { id })?;
        lines.push(format!("Dismissed {}", describe(&board, session)));
        // It leaves the board, and this with it.
        if let Some(command) = detail.and_then(|detail| detail.resume_command) {
            lines.push(format!("  {}", printable(&command)));
        }
    }
    if lines.is_empty() {
        lines.push("There is nothing to dismiss.".into());
    }
    Ok(say!("{}", lines.join("\n"))?)
}

pub fn snooze(client: &Client, how_long: &str) -> anyhow::Result<()> {
    let minutes = parse_minutes(how_long.trim()).with_context(|| {
        format!("snooze takes minutes, a span such as `45m` or `2h`, or `off`, not `{how_long}`")
    })?;
    client.command(&Command::Snooze { minutes })?;
    if minutes == 0 {
        return Ok(say!("The snooze is over.")?);
    }
    let span = words::duration(i64::from(minutes) * 60_000);
    Ok(say!(
        "Alerts are held for {span}. `pitlane snooze off` ends that."
    )?)
}

fn parse_minutes(text: &str) -> Option<u32> {
    if text == "off" {
        return Some(0);
    }
    let minutes: u64 = match text.parse() {
        Ok(minutes) => minutes,
        Err(_) => humantime::parse_duration(text).ok()?.as_secs().div_ceil(60),
    };
    // The sampler states the limit.
    Some(minutes.try_into().unwrap_or(u32::MAX))
}

fn is_running(session: &Session) -> bool {
    session.state != State::Ended
}

fn describe(board: &Board, session: &Session) -> String {
    printable(&naming::describe(board, session))
}

fn find<'a>(
    board: &'a Board,
    name: &str,
    is_likely: fn(&Session) -> bool,
) -> anyhow::Result<&'a Session> {
    let matches = naming::matches(board, name, is_likely);
    let name = one_line(name);
    match matches[..] {
        [session] => Ok(session),
        [] => bail!("there is no session \"{name}\": `pitlane status` lists them"),
        _ => bail!(Listed {
            heading: format!(
                "several sessions are called \"{name}\", so give a number or more of the name:"
            ),
            items: matches.iter().map(|one| describe(board, one)).collect(),
        }),
    }
}
