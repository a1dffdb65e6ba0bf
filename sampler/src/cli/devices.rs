//! `pitlane pair` and `pitlane devices`.

use std::io::IsTerminal;

use anyhow::Context;
use jiff::tz::TimeZone;
use pitlane_core::text::{one_line, printable};
use pitlane_shared::device::Invitation;
use serde_json::json;

use super::output::{complain, say};
use super::table::{self, Column};
use crate::client::Client;
use crate::state::codes::LIFETIME_MINUTES;
use crate::state::devices::{self, Device};
use crate::state::paths::Paths;
use crate::state::switches::Switches;

/// A camera needs so many light squares around a QR code.
const QR_MARGIN: usize = 4;
/// Black on white, whatever the terminal's own colours are.
const QR_COLOURS: [&str; 2] = ["\x1b[30;107m", "\x1b[0m"];

pub fn pair(paths: &Paths, is_read_only: bool, as_json: bool) -> anyhow::Result<()> {
    // The sampler makes the link, since only it knows the settings that it was started with.
    let mut client = Client::find(paths)?;
    client.pair(paths)?;
    let path = if is_read_only {
        "/api/invitation?readOnly"
    } else {
        "/api/invitation"
    };
    let Invitation {
        link,
        code,
        qr,
        advice,
    } = serde_json::from_str(&client.post(path, &[], b"")?)?;
    if as_json {
        say!("{}", json!({"link": link, "code": code}))?;
        if let Some(advice) = advice {
            complain(&anyhow::anyhow!(advice));
        }
        return Ok(());
    }
    say!("{}\n{link}", draw_qr_code(&qr))?;
    let local_link = format!("{}/#pair={code}", client.instance.url());
    if local_link != link {
        say!("Or, on this machine: {local_link}")?;
    }
    let rights = if is_read_only {
        "only read the board"
    } else {
        "answer your agents, and so run commands as you"
    };
    say!("\nIt works once, within {LIFETIME_MINUTES} minutes. Whoever opens it can {rights}.")?;
    if let Some(advice) = advice {
        say!("{}", printable(&advice))?;
    }
    if !is_read_only && Switches::read(paths).answered_agents.is_empty() {
        say!("Answering is off so far: `pitlane hooks install --answer` turns it on.")?;
    }
    Ok(())
}

/// Two rows of squares make one line of text.
fn draw_qr_code(rows: &[String]) -> String {
    let size = rows.len() + 2 * QR_MARGIN;
    let is_dark = |x: usize, y: usize| {
        let row = rows.get(y.wrapping_sub(QR_MARGIN));
        row.and_then(|row| row.as_bytes().get(x.wrapping_sub(QR_MARGIN))) == Some(&b'#')
    };
    let [start, end] = if std::io::stdout().is_terminal() {
        QR_COLOURS
    } else {
        ["", ""]
    };
    let mut picture = String::new();
    for y in (0..size).step_by(2) {
        let block = |x| match (is_dark(x, y), is_dark(x, y + 1)) {
            (true, true) => '█',
            (true, false) => '▀',
            (false, true) => '▄',
            (false, false) => ' ',
        };
        picture += &format!("{start}{}{end}\n", String::from_iter((0..size).map(block)));
    }
    picture
}

pub fn list(paths: &Paths) -> anyhow::Result<()> {
    let all = devices::all(paths);
    if all.is_empty() {
        return Ok(say!("No device is paired. `pitlane pair` pairs one.")?);
    }
    let row = |device: &Device| {
        let rights = if device.is_read_only {
            "read-only"
        } else {
            "full"
        };
        let parent = all
            .iter()
            .find(|other| Some(&other.fingerprint) == device.parent.as_ref());
        [
            device.name.clone(),
            rights.into(),
            table::local_time_cell(device.paired_at, &TimeZone::system()),
            parent.map_or("command line".into(), |parent| parent.name.clone()),
        ]
    };
    let columns = ["NAME", "RIGHTS", "PAIRED", "BY"].map(Column::whole);
    Ok(say!("{}", table::render(columns, all.iter().map(row)))?)
}

pub fn revoke(paths: &Paths, name: &str) -> anyhow::Result<()> {
    let device = devices::all(paths)
        .into_iter()
        .find(|device| device.is_called(name));
    let device = device.with_context(|| {
        format!(
            "no device is called \"{}\": `pitlane devices` lists them",
            one_line(name)
        )
    })?;
    for revoked in devices::revoke(paths, &device)? {
        say!("Revoked {}.", printable(&revoked.name))?;
    }
    Ok(())
}
