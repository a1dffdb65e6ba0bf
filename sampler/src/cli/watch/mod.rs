//! `pitlane status --watch` on a terminal: the board in small.

mod dialog;
mod draw;
mod link;
mod list;
mod request_text;
mod style;

use std::io::stdout;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::Duration;

use anyhow::Context;
use pitlane_host::clock;
use ratatui::DefaultTerminal;
use ratatui::crossterm::event::{self, DisableBracketedPaste, EnableBracketedPaste};
use ratatui::crossterm::execute;

use self::link::{Event, Order};
use self::list::{List, Outcome};
use crate::state::paths::Paths;

/// It is drawn this often even without a change, so that the durations keep counting.
const REDRAW_INTERVAL: Duration = Duration::from_secs(1);

pub fn run(paths: &Paths, is_popup: bool) -> anyhow::Result<()> {
    let (sender, events) = mpsc::channel();
    let mut terminal = ratatui::try_init().context("cannot take over the terminal")?;
    // Pasted text must not act as keys. An old console that lacks this still does the rest.
    let _ = execute!(stdout(), EnableBracketedPaste);
    read_terminal(sender.clone());
    link::follow(paths.clone(), sender.clone());
    let orders = link::carry_orders(paths.clone(), sender);

    let outcome = show(&mut terminal, &events, &orders, List::new(is_popup));
    let _ = execute!(stdout(), DisableBracketedPaste);
    ratatui::try_restore()?;
    outcome
}

fn read_terminal(events: Sender<Event>) {
    std::thread::spawn(move || {
        while let Ok(input) = event::read() {
            let _ = events.send(Event::Input(input));
        }
        let _ = events.send(Event::Stop);
    });
}

fn show(
    terminal: &mut DefaultTerminal,
    events: &Receiver<Event>,
    orders: &Sender<Order>,
    mut list: List,
) -> anyhow::Result<()> {
    loop {
        terminal.draw(|frame| draw::all(frame, &mut list, clock::now()))?;
        let first = events.recv_timeout(REDRAW_INTERVAL).ok();
        for event in first.into_iter().chain(events.try_iter()) {
            match list.take(event, clock::now()) {
                Outcome::Stay => {}
                Outcome::Send(order) => orders.send(order)?,
                Outcome::Leave => return Ok(()),
            }
        }
    }
}
