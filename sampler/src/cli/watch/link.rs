//! The threads that speak to the sampler, so that the screen never waits for it.

use std::collections::HashMap;
use std::sync::mpsc::{self, Sender};
use std::time::Duration;

use pitlane_host::os;
use pitlane_shared::view::waiting::Cause;
use pitlane_shared::{Action, Board, Command, Detail, Session};
use ratatui::crossterm::event;

use crate::client::Client;
use crate::run::runtime::block_on;
use crate::state::paths::Paths;

const RETRY_PAUSE: Duration = Duration::from_millis(500);

pub enum Event {
    Input(event::Event),
    /// With the details of those that wait, by their ids.
    Board(Box<Board>, HashMap<String, Detail>),
    /// No sampler is there.
    Gone,
    /// An order, and what the sampler said of it.
    Done(Order, anyhow::Result<String>),
    Stop,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Order {
    Command(Command),
    Action(Action),
}

/// Follows whichever sampler runs, until this process is told to stop.
pub fn follow(paths: Paths, events: Sender<Event>) {
    std::thread::spawn(move || {
        let _ = block_on(async {
            // A signal would otherwise leave the terminal in raw mode.
            let stop = os::stop_signal()?;
            tokio::select! {
                () = stop => Ok(()),
                outcome = follow_each_sampler(&paths, &events) => outcome,
            }
        });
        let _ = events.send(Event::Stop);
    });
}

async fn follow_each_sampler(paths: &Paths, events: &Sender<Event>) -> anyhow::Result<()> {
    loop {
        if let Ok(client) = Client::find(paths) {
            let mut known = Details::default();
            let pass_on = |board: &Board, has_changed: bool| {
                if has_changed {
                    let details = known.renew(board, &client);
                    events.send(Event::Board(Box::new(board.clone()), details))?;
                }
                Ok(())
            };
            // Whatever ended it, a new connection is the remedy.
            let _ = client.follow(RETRY_PAUSE, pass_on).await;
        }
        events.send(Event::Gone)?;
        tokio::time::sleep(RETRY_PAUSE).await;
    }
}

/// By session id. One is fetched again only when its session has changed.
#[derive(Default)]
struct Details(HashMap<String, Fetched>);

struct Fetched {
    /// As it was when its details were fetched.
    session: Session,
    detail: Detail,
}

impl Details {
    fn renew(&mut self, board: &Board, client: &Client) -> HashMap<String, Detail> {
        let mut before = std::mem::take(&mut self.0);
        let mut details = HashMap::new();
        for session in board.sessions.iter().filter(|one| Cause::of(one).is_some()) {
            let fetched = match before.remove(&session.id) {
                Some(earlier) if earlier.session == *session => earlier,
                _ => match client.detail(&session.id) {
                    Ok(detail) => Fetched {
                        session: session.clone(),
                        detail,
                    },
                    Err(_) => continue,
                },
            };
            details.insert(session.id.clone(), fetched.detail.clone());
            self.0.insert(session.id.clone(), fetched);
        }
        details
    }
}

/// Orders are carried out one at a time, and each ends in an [`Event::Done`].
pub fn carry_orders(paths: Paths, events: Sender<Event>) -> Sender<Order> {
    let (orders, queue) = mpsc::channel();
    std::thread::spawn(move || {
        for order in queue {
            let outcome = carry(&order, &paths);
            let _ = events.send(Event::Done(order, outcome));
        }
    });
    orders
}

fn carry(order: &Order, paths: &Paths) -> anyhow::Result<String> {
    let mut client = Client::find(paths)?;
    match order {
        Order::Command(command) => client.command(command),
        Order::Action(action @ Action::Restore { .. }) => client.command(action),
        Order::Action(action) => {
            client.pair(paths)?;
            client.command(action)
        }
    }
}
