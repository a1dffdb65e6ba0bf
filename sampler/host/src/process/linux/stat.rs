//! Reads `/proc/PID/stat`.

use std::fs::File;
use std::io::Read;
use std::str::FromStr;

/// The fields that Pitlane uses, numbered as in proc(5).
#[derive(Clone, Copy)]
pub enum Field {
    State = 3,
    ParentPid = 4,
    TtyDevice = 7,
    /// The start time, in clock ticks since boot.
    StartTicks = 22,
    ResidentPages = 24,
}

pub struct Stat {
    pub name: String,
    /// The fields after the name, of which the state is the first.
    fields: String,
}

impl Stat {
    pub fn read(pid: u32) -> Option<Self> {
        let mut file = File::open(format!("/proc/{pid}/stat")).ok()?;
        let mut bytes = [0; 1024];
        let length = file.read(&mut bytes).ok()?;
        let text = String::from_utf8_lossy(&bytes[..length]);
        // The name is in parentheses, and may itself hold spaces and parentheses.
        let (_pid, after_pid) = text.split_once('(')?;
        let (name, fields) = after_pid.rsplit_once(')')?;
        Some(Self {
            name: name.to_owned(),
            fields: fields.to_owned(),
        })
    }

    pub fn field<T: FromStr>(&self, field: Field) -> Option<T> {
        let index = field as usize - Field::State as usize;
        let text = self.fields.split_ascii_whitespace().nth(index)?;
        text.parse().ok()
    }
}
