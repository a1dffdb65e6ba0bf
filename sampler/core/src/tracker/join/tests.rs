use std::path::PathBuf;

use pitlane_shared::RequestKind;

use super::*;
use crate::tracker::posted::PostedSession;

const AGENT: &Description = &Description {
    id: "agent",
    thread_variable: Some("THREAD"),
    may_post_several_sessions: false,
    ..Description::OTHER
};
const NOW: Millis = 1_000_000;
const IDLE: Status = Status::Idle {
    has_background_work: false,
};

fn process_id(pid: u32) -> ProcessId {
    ProcessId { pid, start: 1 }
}

fn head(id: &str, started_at: Millis) -> LogHead {
    let log = PathBuf::from(id).into();
    LogHead {
        log,
        session_id: Some(id.into()),
        cwd: Some("/app".into()),
        started_at,
        modified_at: started_at,
    }
}

fn with_programs(pids: &[u32]) -> Facts {
    let mut facts = Facts {
        usual_home: Some("/home".into()),
        ..Facts::default()
    };
    for &pid in pids {
        let process = Process {
            id: process_id(pid),
            started_at: 1000,
            cwd: Some("/app".into()),
            ..Process::default()
        };
        facts.programs.insert(process.id, "/home".into());
        facts.processes.insert(process.id, Arc::new(process));
    }
    facts
}

fn claim(pid: u32, id: &str, status: Status) -> Claim {
    Claim {
        process: process_id(pid),
        session_id: Some(id.into()),
        cwd: Some("/app".into()),
        log: Some(PathBuf::from(id).into()),
        report: Some(Report { status, at: 2000 }),
        ..Claim::default()
    }
}

fn in_app(logs: Vec<LogHead>) -> BTreeMap<Folder, Vec<LogHead>> {
    BTreeMap::from([(
        Folder {
            home: "/home".into(),
            project: "/app".into(),
        },
        logs,
    )])
}

/// Each session's id and PID.
fn sessions(facts: &Facts, guesses: Guesses) -> Vec<String> {
    let describe = |sighting: &Sighting| {
        let pid = sighting
            .process_id()
            .map_or("none".into(), |process| process.pid.to_string());
        format!("{} in {pid}", sighting.session_id.as_deref().unwrap_or("?"))
    };
    join(AGENT, facts, guesses, NOW)
        .sightings
        .values()
        .map(describe)
        .collect()
}

#[test]
fn a_log_with_no_process_never_takes_the_car_of_an_agent_that_speaks_against_it() {
    let statuses = [
        Status::Waiting(RequestKind::Approval),
        Status::Busy { is_certain: true },
        Status::Unstated,
    ];
    let cases = statuses
        .map(|status| (status, true))
        .into_iter()
        .chain([(IDLE, false)]);
    for (status, may_be_outdated) in cases {
        let mut facts = with_programs(&[7]);
        facts.claims.push(Claim {
            may_be_outdated,
            ..claim(7, "own", status)
        });
        facts.unowned.push(head("second", 9000));
        assert_eq!(
            sessions(&facts, Guesses::default()),
            ["own in 7", "second in none"],
            "{status:?}"
        );
    }
}

#[test]
fn an_outdated_claim_gives_way_until_its_agent_speaks_again() {
    let mut facts = with_programs(&[7]);
    facts.claims.push(Claim {
        may_be_outdated: true,
        ..claim(7, "own", IDLE)
    });
    facts.unowned.push(head("second", 9000));
    facts.modified_at.insert(facts.unowned[0].log.clone(), 9000);
    let guesses = join(AGENT, &facts, Guesses::default(), NOW).guesses;
    assert_eq!(sessions(&facts, guesses.clone()), ["second in 7"]);

    facts.claims[0].report = Some(Report {
        status: Status::Waiting(RequestKind::Approval),
        at: 9500,
    });
    assert_eq!(sessions(&facts, guesses), ["own in 7", "second in none"]);
}

#[test]
fn a_process_in_a_turn_keeps_the_log_that_it_was_paired_with() {
    let mut facts = with_programs(&[7]);
    facts.logs = in_app(vec![head("own", 2000)]);
    let guesses = join(AGENT, &facts, Guesses::default(), NOW).guesses;
    facts.logs = in_app(vec![head("own", 2000), head("second", 9000)]);
    facts.unowned.push(head("second", 9000));
    assert_eq!(sessions(&facts, guesses.clone()), ["second in 7"]);
    facts.busy.push(process_id(7));
    assert_eq!(sessions(&facts, guesses), ["own in 7", "second in none"]);
}

#[test]
fn a_log_that_a_post_names_is_not_paired_with_a_neighbour() {
    let mut facts = with_programs(&[7, 8]);
    let posted = PostedSession {
        process: Some(process_id(7)),
        session_id: Some("own".into()),
        ..PostedSession::default()
    };
    facts
        .posted
        .push((SessionName::Process(process_id(7)), posted));
    facts.logs = in_app(vec![head("own", 2000)]);
    assert_eq!(sessions(&facts, Guesses::default()), ["own in 7", "? in 8"]);
}

#[test]
fn one_session_in_two_processes_is_two_cars() {
    let mut facts = with_programs(&[7, 8]);
    facts.claims = vec![claim(7, "same", IDLE), claim(8, "same", IDLE)];
    assert_eq!(
        sessions(&facts, Guesses::default()),
        ["same in 7", "same in 8"]
    );
}

#[test]
fn a_daemon_s_threads_are_cars_and_the_programs_that_show_them_are_not() {
    let mut facts = with_programs(&[7]);
    facts.processes.insert(
        process_id(9),
        Arc::new(Process {
            id: process_id(9),
            ..Process::default()
        }),
    );
    let thread = |id, cwd: &str| Claim {
        shared_since: Some(2000),
        cwd: Some(cwd.into()),
        ..claim(9, id, IDLE)
    };
    facts.claims = vec![thread("shown", "/app"), thread("unattended", "/other")];
    assert_eq!(
        sessions(&facts, Guesses::default()),
        ["shown in 9", "unattended in 9"]
    );
    let joined = join(AGENT, &facts, Guesses::default(), NOW);
    let terminals: Vec<_> = joined
        .sightings
        .values()
        .map(|sighting| Some(sighting.terminal()?.id.pid))
        .collect();
    assert_eq!(terminals, [Some(7), None]);
}
