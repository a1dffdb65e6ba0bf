//! Reads all that Pitlane keeps of one process.

use std::ffi::OsString;

use pitlane_core::host::ancestors;
use pitlane_core::process::{Process, ProcessId};
use sysinfo::{Pid, UpdateKind};

use super::os;
use super::table::{arguments_of, basics, look_up};
use crate::environment::HOME_VARIABLE;

/// Of its environment, only the `variables` are kept.
pub fn describe(pid: u32, variables: &[&'static str]) -> Option<Process> {
    let entry = os::entry(pid)?;
    let always = UpdateKind::Always;
    let facts = basics()
        .with_cmd(always)
        .with_cwd(always)
        .with_environ(always);
    let system = look_up(&[pid], facts)?;
    let process = system.process(Pid::from_u32(pid))?;
    let environment = || process.environ().iter().filter_map(name_and_value);
    let wanted = |(name, value): (&str, &str)| {
        let name = variables.iter().find(|wanted| is_same_name(wanted, name))?;
        os::SHOWS_ENVIRONMENTS.then(|| (*name, value.to_owned()))
    };
    let user_home = environment().find(|(name, value)| *name == HOME_VARIABLE && !value.is_empty());
    Some(Process {
        arguments: arguments_of(process),
        cwd: process.cwd().map(|cwd| cwd.components().collect()),
        user_home: user_home.map(|(_, value)| value.into()),
        environment: environment().filter_map(wanted).collect(),
        tty: os::tty(pid),
        ancestors: ancestors(&entry, os::entry),
        id: entry.id,
        name: entry.name,
        started_at: entry.started_at,
    })
}

pub fn is_alive(process: ProcessId) -> bool {
    os::entry(process.pid).is_some_and(|entry| entry.id == process)
}

/// Windows spells `PATH` as `Path`.
fn is_same_name(one: &str, other: &str) -> bool {
    one == other || (cfg!(windows) && one.eq_ignore_ascii_case(other))
}

fn name_and_value(variable: &OsString) -> Option<(&str, &str)> {
    variable.to_str()?.split_once('=')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reused_pid_is_another_process() {
        let me = describe(std::process::id(), &[]).unwrap().id;
        assert!(is_alive(me));
        assert!(!is_alive(ProcessId {
            start: me.start + 1,
            ..me
        }));
    }
}
