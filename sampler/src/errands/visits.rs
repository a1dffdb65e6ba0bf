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

fn run(inbox: &Receiver<(CarId, Awaited)>, hub: &Hub) {
    let mut awaited: HashMap<CarId, (Arc<Process>, Visit)> = HashMap::new();
    loop {
        let next = awaited
            .iter_mut()
            .min_by_key(|(_, (_, visit))| visit.next_look_at);
        let pause = next.as_ref().map_or(Duration::MAX, |(_, (_, visit))| {
            time::duration(visit.next_look_at - clock::now()).min(Visit::LONGEST_PAUSE)
        });
        match (inbox.recv_timeout(pause), next) {
            (Ok((car, Awaited::At { terminal, done_at })), _) => {
                awaited.insert(car, (terminal, Visit::awaited(done_at, clock::now())));
            }
            (Ok((car, Awaited::OnceMore)), _) => {
                if let Some((terminal, mut visit)) = awaited.remove(&car) {
                    look(car, &terminal, &mut visit, hub);
                }
            }
            (Ok((car, Awaited::NoLonger)), _) => _ = awaited.remove(&car),
            (Err(RecvTimeoutError::Timeout), Some((&car, (terminal, visit)))) => {
                look(car, terminal, visit, hub);
                std::thread::sleep(SHORTEST_PAUSE);
            }
            (Err(_), _) => return,
        }
    }
}

fn look(car: CarId, process: &Process, visit: &mut Visit, hub: &Hub) {
    let desk = Terminal::of(process, &LocalMachine).and_then(|terminal| terminal.desk_or_pane());
    if visit.is_shown_by(desk.unwrap_or_default(), clock::now()) {
        hub.observe(vec![Observation::Visited(car, visit.done_at)]);
    }
}
