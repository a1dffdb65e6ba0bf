//! One pass through a log for the history, which can be taken up again at the start of its last turn.

use std::path::Path;

use pitlane_shared::Millis;
use serde::{Deserialize, Serialize};

use super::import::Source;
use super::recorder::Recorder;
use crate::agents;
use crate::files::Stamp;
use crate::log::{Event, Reader, Sink, Tail, Tailed};

/// A place to take up reading: the start of a turn, with what the lines before it said.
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
}

pub struct ImportPass {
    tail: Tail,
    reader: Reader,
    pub recorder: Recorder,
    line_start: u64,
    pub bookmark: Bookmark,
}

/// A pass that has read on, and has yet to be saved.
pub struct Stretch {
    pub pass: ImportPass,
    pub bytes: u64,
    pub tailed: std::io::Result<Tailed>,
}

impl ImportPass {
    pub fn resume(source: &Source, bookmark: Option<Bookmark>, horizon: Millis) -> Self {
        let (adapter, stamp) = (agents::of(source.agent), Stamp::of(&source.log.path));
        let inode = stamp.map_or(0, |stamp| stamp.inode);
        let is_same_file = |bookmark: &Bookmark| {
            bookmark.inode == inode && stamp.is_some_and(|stamp| stamp.len >= bookmark.offset)
        };
        let bookmark = bookmark.filter(is_same_file).unwrap_or(Bookmark {
            inode,
            ..Bookmark::default()
        });
        let mut recorder = Recorder::new(source.agent, horizon);
        bookmark
            .started_at
            .into_iter()
            .for_each(|at| recorder.set_time(at));
        recorder.push(Event::SessionId(
            bookmark.session_id.as_deref().unwrap_or_default(),
        ));
        recorder.push(Event::Model {
            name: bookmark.model.as_deref().unwrap_or_default(),
            is_requested: false,
        });
        let parent = bookmark
            .parent
            .clone()
            .or_else(|| adapter.parent_of(&source.log.path));
        if bookmark.is_subagent || parent.is_some() {
            recorder.push(Event::SubagentOf(&parent.unwrap_or_default()));
        }
        Self {
            tail: Tail::at(bookmark.offset),
            reader: Reader::new(adapter.parser()()),
            recorder,
            line_start: bookmark.offset,
            bookmark,
        }
    }

    /// Reads on by `budget` bytes at most.
    pub fn read(mut self, path: &Path, budget: u64) -> Stretch {
        let before = self.tail.offset();
        let mut offset = before;
        let tailed = self.tail.read(path, u64::MAX, budget, |mut bytes| {
            while let Some(piece) = bytes
                .split_off(..memchr::memchr(b'\n', bytes).map_or(bytes.len(), |end| end + 1))
                .filter(|piece| !piece.is_empty())
            {
                let prompts = self.recorder.prompts;
                self.reader.push(piece, &mut self.recorder);
                offset += piece.len() as u64;
                if self.recorder.prompts != prompts {
                    let reading = &self.recorder.reading;
                    let (session_id, model, parent) = (
                        reading.session_id.clone(),
                        reading.model.clone(),
                        reading.parent.clone(),
                    );
                    self.bookmark = Bookmark {
                        offset: self.line_start,
                        inode: self.bookmark.inode,
                        started_at: reading.started_at,
                        session_id,
                        model,
                        is_subagent: reading.is_subagent,
                        parent,
                    };
                }
                if piece.ends_with(b"\n") {
                    self.line_start = offset;
                }
            }
        });
        Stretch {
            bytes: self.tail.offset() - before,
            tailed,
            pass: self,
        }
    }
}
