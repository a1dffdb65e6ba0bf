//! What is to be looked up for a car outside its agent's files, once it is shown: its checkout,
//! the servers that it leaves, and a visit to its terminal.

use std::path::PathBuf;

use pitlane_shared::{Millis, Session, Work};

use super::car::Car;
use super::effect::{Awaited, Effect};
use super::{detail, probing, view};
use crate::checkout::{Base, CheckoutQuery};
use crate::event::TaskKind;
use crate::jobs::JobSearch;
use crate::observation::CarId;

/// The errands that a change in how a car is shown starts or ends. `None` is off the board.
pub fn of_change(
    id: CarId,
    car: &Car,
    before: Option<&Session>,
    after: Option<&Session>,
) -> Vec<Effect> {
    let mut errands = Vec::new();
    if is_checkout_due(before, after) {
        let query = after.and_then(|session| checkout_query(car, session));
        errands.push(Effect::ReadCheckout(id, query));
    }

    let has_ended =
        |session: Option<&Session>| session.is_some_and(|session| session.exit.is_some());
    if has_ended(before) != has_ended(after) {
        let search = job_search(car).filter(|_| has_ended(after));
        errands.push(Effect::WatchPorts(id, search));
    }

    if done_at(before) != done_at(after) {
        let awaited = match car.known.sighting.terminal().cloned().zip(done_at(after)) {
            Some((terminal, done_at)) => Awaited::At { terminal, done_at },
            None if has_ended(after) => Awaited::OnceMore,
            None => Awaited::NoLonger,
        };
        errands.push(Effect::AwaitVisit(id, awaited));
    }
    errands
}

/// A checkout is read as its car arrives, leaves or changes folder, and whenever it stops working,
/// since a turn's changes to the files are then made.
fn is_checkout_due(before: Option<&Session>, after: Option<&Session>) -> bool {
    let (Some(before), Some(after)) = (before, after) else {
        return before.is_some() != after.is_some();
    };
    let was_stopped_already = !before.state.is_working() && before.state_since == after.state_since;
    before.cwd != after.cwd || (!after.state.is_working() && !was_stopped_already)
}

pub fn done_at(session: Option<&Session>) -> Option<Millis> {
    session
        .filter(|session| session.is_done())
        .map(|session| session.state_since)
}

fn checkout_query(car: &Car, session: &Session) -> Option<CheckoutQuery> {
    let marks = &car.marks;
    let base = match &marks.base_commit {
        Some(commit) => Base::Commit(commit.clone()),
        None if marks.first_turn_at.is_none() && !marks.has_worked => Base::Head,
        None => Base::Unknown,
    };
    // One that had ended before a restart keeps the figures that were saved.
    let has_ended_earlier = marks.ending.is_some()
        && car.known.sighting.process.is_none()
        && car.is_from_before_restart;
    let folder = session.cwd.as_ref().filter(|_| !has_ended_earlier)?;
    Some(CheckoutQuery {
        folder: folder.into(),
        since: marks.started_at,
        base,
        is_last: marks.ending.is_some(),
    })
}

/// `None` if it cannot have started anything, or its process is not known.
pub fn job_search(car: &Car) -> Option<JobSearch> {
    let known = &car.known;
    let runs = known
        .readings()
        .flat_map(|reading| reading.recent_tools.iter());
    let tasks = known
        .readings()
        .flat_map(|reading| &reading.tasks)
        .filter(|task| task.kind == TaskKind::Shell);
    let runs = runs.filter(|run| Work::of_tool(&run.name) == Work::Running);
    let mut commands: Vec<String> = runs.filter_map(|run| run.summary.clone()).collect();
    commands.extend(tasks.map(|task| task.title.clone()));
    let open = detail::open_calls(car)
        .iter()
        .filter_map(|call| call.summary.clone());
    let mut open_commands = Vec::new();
    if car.has_ended() {
        commands.extend(open);
    } else {
        open_commands.extend(open);
    }
    commands.sort();
    commands.dedup();
    Some(JobSearch {
        runner: known.sighting.certain_process()?.clone(),
        threads: probing::thread_check(car),
        folder: view::cwd(car).map(PathBuf::from),
        since: car.marks.first_turn_at?,
        until: car.marks.ending.map(|_| car.marks.since),
        commands,
        open_commands,
    })
}
