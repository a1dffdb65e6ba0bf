//! A workflow's run, in `subagents/workflows/<run>/`: a journal, and a log for each of its agents.

use std::path::{Path, PathBuf};

use pitlane_core::event::{Event, Sink};
use pitlane_core::text::is_plain_id;

use crate::kit::events::start_subagent;
use crate::log::Parser;
use crate::log::json::Object;

const JOURNAL: &str = "journal.jsonl";

pub fn is_journal(path: &Path) -> bool {
    path.ends_with(JOURNAL)
}

pub fn journal(subagents: &Path, run: &str) -> Option<PathBuf> {
    is_plain_id(run).then(|| subagents.join("workflows").join(run).join(JOURNAL))
}

pub fn log_of_agent(journal: &Path, agent: &str) -> Option<PathBuf> {
    is_plain_id(agent).then(|| journal.with_file_name(format!("agent-{agent}.jsonl")))
}

pub struct Journal;

impl Parser for Journal {
    fn parse(&mut self, record: &Object, out: &mut dyn Sink) -> bool {
        let Some(id) = record.get("agentId").text() else {
            return true;
        };
        match record.text("type").as_ref() {
            "started" => start_subagent(&id, &record.text("label"), out),
            "result" | "failed" => out.push(Event::TaskEnded { id: &id }),
            _ => return false,
        }
        true
    }
}
