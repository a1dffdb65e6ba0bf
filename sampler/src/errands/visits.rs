//! Looks at the terminals of finished turns, one at a time, until their user has been there.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::Duration;

use pitlane_core::alerts::visit::Visit;
use pitlane_core::engine::Awaited;
use pitlane_core::observation::{CarId, Observation};
use pitlane_core::process::Process;
use pitlane_core::time;
use pitlane_host::clock;
use pitlane_host::desktop::{LocalMachine, Terminal};

use crate::hub::Hub;

/// A look runs other programs, so there are never more of them, however many turns are done.
const SHORTEST_PAUSE: Duration = Duration::from_millis(400);

pub struct Visits(Sender<(CarId, Awaited)>);

impl Visits {
    pub fn start(hub: Hub) -> Self {
        let (sender, inbox) = mpsc::channel();
        std::thread::spawn(move || run(&inbox, &hub));
        Self(sender)
    }

    pub fn await_visit(&self, car: CarId, awaited: Awaited) {
        let _ = self.0.send((car, awaited));
    }
}

/// The terminal of a finished turn, where its user has yet to be seen.
struct Unvisited {
    terminal: Arc<Process>,
    visit: Visit,
}

fn run(inbox: &Receiver<(CarId, Awaited)>, hub: &Hub) {
    let mut unvisited: HashMap<CarId, Unvisited> = HashMap::new();
    loop {
        let next = unvisited
            .iter_mut()
            .min_by_key(|(_, one)| one.visit.next_look_at);
        let pause = next.as_ref().map_or(Duration::MAX, |(_, one)| one.due_in());
        match inbox.recv_timeout(pause) {
            Ok((car, Awaited::At { terminal, done_at })) => {
                let visit = Visit::awaited(done_at, clock::now());
                unvisited.insert(car, Unvisited { terminal, visit });
            }
            Ok((car, Awaited::OnceMore)) => {
                if let Some(mut one) = unvisited.remove(&car) {
                    one.look(car, hub);
                }
            }
            Ok((car, Awaited::NoLonger)) => _ = unvisited.remove(&car),
            Err(RecvTimeoutError::Timeout) => {
                if let Some((&car, one)) = next {
                    one.look(car, hub);
                    std::thread::sleep(SHORTEST_PAUSE);
                }
            }
            Err(RecvTimeoutError::Disconnected) => return,
        }
    }
}

impl Unvisited {
    fn due_in(&self) -> Duration {
        time::duration(self.visit.next_look_at - clock::now()).min(Visit::LONGEST_PAUSE)
    }

    fn look(&mut self, car: CarId, hub: &Hub) {
        let terminal = Terminal::of(&self.terminal, &LocalMachine);
        let desk = terminal.and_then(|terminal| terminal.desk_or_pane());
        if self
            .visit
            .is_shown_by(desk.unwrap_or_default(), clock::now())
        {
            hub.observe(vec![Observation::Visited(car, self.visit.done_at)]);
        }
    }
}
