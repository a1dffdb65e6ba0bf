//! A machine for tests, whose programs give set answers.

use std::sync::Mutex;

use anyhow::Context;
use pitlane_core::process::Process;

use super::machine::{Machine, Os};
use crate::program::Call;

/// Answers each call whose command line holds a given text, and records every call.
pub struct Scripted {
    os: Os,
    pub answers: Vec<(&'static str, &'static str)>,
    pub others: Vec<Process>,
    pub calls: Mutex<Vec<String>>,
}

impl Machine for Scripted {
    fn os(&self) -> Os {
        self.os
    }

    fn run(&self, call: Call) -> anyhow::Result<String> {
        let line = format!("{} {}", call.program, call.arguments.join(" "));
        self.calls.lock().unwrap().push(line.clone());
        match self.answers.iter().find(|(asked, _)| line.contains(asked)) {
            Some((_, "missing")) => Err(std::io::Error::from(std::io::ErrorKind::NotFound).into()),
            answer => answer
                .map(|(_, answer)| (*answer).to_owned())
                .context("it failed"),
        }
    }

    fn describe(&self, pid: u32) -> Option<Process> {
        self.others
            .iter()
            .find(|process| process.id.pid == pid)
            .cloned()
    }

    fn find(&self, _program: &str) -> Vec<Process> {
        self.others.clone()
    }

    fn terminal_idle_ms(&self, _process: &Process) -> Option<u64> {
        None
    }
}

pub fn machine(os: Os, answers: &[(&'static str, &'static str)]) -> Scripted {
    Scripted {
        os,
        answers: answers.to_vec(),
        others: Vec::new(),
        calls: Mutex::default(),
    }
}
