//! A stand-in for Claude Code in a real terminal.

use pitlane_shared::State;

use crate::claude::Transcript;
use crate::lab::Lab;
use crate::process::family;
use crate::sampler::Sampler;
use crate::wait_until;

impl Lab {
    /// It has `claude` on its `PATH`, and alerts of every turn, however short.
    pub fn eager() -> Self {
        Self::eager_with("")
    }

    /// `notify` holds further settings of that section.
    pub fn eager_with(notify: &str) -> Self {
        let lab = Self::default();
        lab.configure(format!("backgroundNotify: {{thresholdMs: 0, {notify}}}"));
        lab.stand_in("claude");
        lab
    }
}

/// A stand-in that runs in some terminal.
pub struct Seat {
    pub pid: u32,
    pub log: Transcript,
    name: &'static str,
}

impl Seat {
    /// Finds it below `terminal`.
    pub fn under(terminal: u32, name: &'static str, lab: &Lab) -> Self {
        let is_agent = |pid: &u32| lab.read(format!("/proc/{pid}/comm")) == "claude\n";
        let seat = Self {
            pid: wait_until("the agent", || {
                family(terminal).into_iter().find(is_agent).ok_or("not yet")
            }),
            log: lab.transcript(name),
            name,
        };
        seat.log.register(seat.pid, "idle");
        seat
    }

    pub fn finish_a_turn(&self, sampler: &Sampler) {
        self.log.begin_turn(self.pid);
        sampler.wait_for_state(self.pid, State::Thinking);
        self.log.end_turn(self.pid, 1000);
        sampler.wait_for_done(self.pid);
    }

    pub fn ask_to_run(&self, command: &str) {
        self.log.call("Bash", command, 1000);
        self.log.register(self.pid, "waiting");
    }

    /// Waits for the notice that it is done.
    pub fn wait_for_announcement(&self, sampler: &Sampler) {
        let title = format!("{} is done", self.name);
        sampler.wait_for_notice(&title, |notice| notice.title == title);
    }
}
