//! One pass through a log for the history, which can be resumed at the start of its last turn.

use std::path::Path;

use pitlane_shared::Millis;
use serde::{Deserialize, Serialize};

use super::agent_log::AgentLog;
use super::recorder::Recorder;
use pitlane_agents::all;
use pitlane_agents::kit::files::Stamp;
use pitlane_agents::log::{Reader, Tail, Tailed};
use pitlane_core::event::{Event, Sink};
use pitlane_core::reading::Reading;

pub struct ImportPass {
    tail: Tail,
    reader: Reader,
    pub recorder: Recorder,
    /// The offset of the line that is being read.
    line_start: u64,
    pub bookmark: Bookmark,
}

/// A place to resume reading: the start of a turn, with what the lines before it said.
/// It is stored as JSON, so its field names are part of the store's format.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Bookmark {
    offset: u64,
    inode: u64,
    started_at: Option<Millis>,
    session_id: Option<String>,
    model: Option<String>,
    is_subagent: bool,
    parent: Option<String>,
    branch: Option<String>,
    /// The parser's own.
    memo: serde_json::Value,
}

/// A pass that has read further, and has yet to be saved.
pub struct ReadResult {
    pub pass: ImportPass,
    /// How much this read took in.
    pub bytes: u64,
    pub tailed: std::io::Result<Tailed>,
}

impl ImportPass {
    /// How much a pass that resumes at the bookmark would read again.
    pub fn bytes_past_bookmark(&self) -> u64 {
        self.line_start.saturating_sub(self.bookmark.offset)
    }

    /// Starts at `bookmark` if that still fits the file, and otherwise at the beginning.
    pub fn resume(agent_log: &AgentLog, bookmark: Option<Bookmark>, cutoff: Millis) -> Self {
        let stamp = Stamp::of(&agent_log.log.path);
        let bookmark = match (bookmark, stamp) {
            (Some(bookmark), Some(stamp)) if bookmark.fits(stamp) => bookmark,
            _ => Bookmark {
                inode: stamp.map_or(0, |stamp| stamp.inode),
                ..Bookmark::default()
            },
        };
        let mut parser = all::by_id(agent_log.agent).archive.parser();
        if bookmark.offset > 0 {
            parser.recall(&bookmark.memo);
        }
        Self {
            tail: Tail::at(bookmark.offset),
            reader: Reader::new(parser),
            recorder: recorder_at(&bookmark, agent_log, cutoff),
            line_start: bookmark.offset,
            bookmark,
        }
    }

    /// Reads on by `budget` bytes at most.
    pub fn read(mut self, path: &Path, budget: u64) -> ReadResult {
        let start = self.tail.offset();
        let mut offset = start;
        let tailed = self.tail.read(path, u64::MAX, budget, |mut bytes| {
            // The reader is given a line at a time, to find the line on which each turn starts.
            while !bytes.is_empty() {
                let (line, rest) = split_after_newline(bytes);
                bytes = rest;
                offset += line.len() as u64;

                let prompts_before = self.recorder.prompts;
                self.reader.push(line, &mut self.recorder);
                if self.recorder.prompts != prompts_before {
                    self.bookmark
                        .move_to(self.line_start, &self.recorder.reading);
                    self.bookmark.memo = self.reader.memo();
                }
                if line.ends_with(b"\n") {
                    self.line_start = offset;
                }
            }
        });
        ReadResult {
            bytes: self.tail.offset() - start,
            tailed,
            pass: self,
        }
    }
}

impl Bookmark {
    /// Whether the file is still the same one, and has not been cut off before the bookmark.
    fn fits(&self, file: Stamp) -> bool {
        file.inode == self.inode && file.len >= self.offset
    }

    fn move_to(&mut self, offset: u64, reading: &Reading) {
        *self = Self {
            offset,
            inode: self.inode,
            started_at: reading.started_at,
            session_id: reading.session_id.clone(),
            model: reading.model.clone(),
            is_subagent: reading.is_subagent,
            parent: reading.parent.clone(),
            branch: reading.branch.clone(),
            memo: serde_json::Value::Null,
        };
    }
}

/// A recorder that knows what the lines before `bookmark` said.
fn recorder_at(bookmark: &Bookmark, agent_log: &AgentLog, cutoff: Millis) -> Recorder {
    let mut recorder = Recorder::new(agent_log.agent, cutoff);
    if let Some(started_at) = bookmark.started_at {
        recorder.set_time(started_at);
    }
    let session_id = bookmark.session_id.as_deref().unwrap_or_default();
    recorder.push(Event::SessionId(session_id));
    recorder.push(Event::Branch(
        bookmark.branch.as_deref().unwrap_or_default(),
    ));
    recorder.push(Event::Model {
        name: bookmark.model.as_deref().unwrap_or_default(),
        is_requested: false,
    });
    let parent = match &bookmark.parent {
        Some(parent) => Some(parent.clone()),
        None => all::by_id(agent_log.agent)
            .archive
            .parent_of(&agent_log.log.path),
    };
    if bookmark.is_subagent || parent.is_some() {
        recorder.push(Event::SubagentOf(&parent.unwrap_or_default()));
    }
    recorder
}

/// The first part is all of `bytes` if they hold no newline.
fn split_after_newline(bytes: &[u8]) -> (&[u8], &[u8]) {
    let end = memchr::memchr(b'\n', bytes).map_or(bytes.len(), |newline| newline + 1);
    bytes.split_at(end)
}
