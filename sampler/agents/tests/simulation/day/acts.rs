//! What agents and their users do.

use pitlane_core::process::{Process, ProcessId};

use super::news::status_of;
use super::{COMMANDS, Day, FILES, News};
use crate::agent::{Agent, OpenCall, Stage};
use crate::disk::{REGISTRY, USER_HOME};
use crate::records::{Call, Happening, Kind};

const MAX_AGENTS: usize = 3;
/// Two folders for three agents, so that some share one.
const FOLDERS: [&str; 2] = ["/work/api", "/work/web"];

impl Day {
    pub(super) fn act(&mut self) {
        let has_room = self.agents.len() < MAX_AGENTS && self.monitor.is_some();
        if has_room && (self.agents.is_empty() || self.one_in(6)) {
            return self.start_agent();
        }
        if self.agents.is_empty() {
            return;
        }
        let mut agent = self.agents.swap_remove(self.rng.usize(..self.agents.len()));
        if self.one_in(30) {
            return self.end_agent(&agent);
        }
        let mut before = Some(status_of(&agent));
        match self.rng.u8(..20) {
            0..4 if !agent.is_in_turn && self.monitor.is_some() => {
                self.start_session(&mut agent);
                before = None;
            }
            _ if !agent.is_in_turn => {
                agent.is_in_turn = true;
                self.tell(&mut agent, None, Happening::Prompted);
            }
            0..7 => self.begin_call(&mut agent),
            7..10 => self.answer(&mut agent),
            10..13 => self.end_call(&mut agent),
            13 | 14 => self.start_subagent(&mut agent),
            15 | 16 => self.finish_a_thread(&mut agent),
            17 => self.interrupt(&mut agent),
            18 => self.run_server(&mut agent),
            _ => self.log_a_turn_of_a_stranger(&agent),
        }
        self.show_status(&mut agent, before);
        self.agents.push(agent);
    }

    fn spawn(
        &mut self,
        arguments: &[&str],
        cwd: &str,
        parent: Option<ProcessId>,
        environment: Vec<(&'static str, String)>,
    ) -> ProcessId {
        let process = Process {
            name: arguments[0].into(),
            started_at: self.now,
            arguments: arguments.iter().map(|word| word.to_string()).collect(),
            cwd: Some(cwd.into()),
            user_home: Some(USER_HOME.into()),
            environment,
            ..Process::default()
        };
        self.machine
            .host
            .machine()
            .spawn(process, parent.map(|parent| parent.pid))
    }

    fn kill(&mut self, process: ProcessId) {
        self.machine.host.machine().kill(process);
        if let Some(monitor) = &mut self.monitor {
            monitor.process_exited(process, self.now);
        }
    }

    fn start_agent(&mut self) {
        let kind = self
            .rng
            .choice([
                Kind::Claude,
                Kind::Claude,
                Kind::Codex,
                Kind::Codex,
                Kind::Gemini,
            ])
            .unwrap();
        let cwd = self.rng.choice(FOLDERS).unwrap();
        let uses_daemon = kind == Kind::Codex && self.one_in(3);
        let has_title = kind != Kind::Claude && !uses_daemon && self.rng.bool();
        let needs_hooks = kind == Kind::Gemini || (kind == Kind::Codex && !has_title);
        let pane = has_title.then(|| ("TMUX_PANE", "%1".to_owned()));
        let process = self.spawn(&[kind.id()], cwd, None, Vec::from_iter(pane));
        if uses_daemon && self.daemon.is_none() {
            self.daemon = Some(self.spawn(&["codex", "app-server"], USER_HOME, None, Vec::new()));
        }
        let mut agent = Agent {
            number: self.next_serial() as usize,
            kind,
            cwd,
            session: String::new(),
            process,
            runner: self.daemon.filter(|_| uses_daemon).unwrap_or(process),
            has_hooks: needs_hooks || self.rng.bool(),
            has_title,
            is_in_turn: false,
            subagents: Vec::new(),
            calls: Vec::new(),
            server: None,
            line_at: 0,
            status_at: 0,
            post_at: 0,
        };
        self.say(|| format!("{agent:?}"));
        self.start_session(&mut agent);
        self.show_status(&mut agent, None);
        self.agents.push(agent);
    }

    /// At its start, or at `/clear`.
    fn start_session(&mut self, agent: &mut Agent) {
        agent.session = format!("{}-{}", agent.kind.id(), self.next_serial());
        self.tell(agent, None, Happening::SessionStarted);
    }

    fn end_agent(&mut self, agent: &Agent) {
        self.say(|| format!("{} exits", agent.session));
        // Its lines are written by now. Its hooks and its status die with it.
        let its_own: Vec<_> = self
            .on_its_way
            .extract_if(.., |sent| sent.agent_number == agent.number)
            .collect();
        for delivery in its_own {
            if matches!(delivery.news, News::Line { .. }) {
                self.deliver(delivery);
            }
        }
        for open in &agent.calls {
            if let Stage::Running(Some(process)) = open.stage {
                self.kill(process);
            }
        }
        self.kill(agent.process);
        self.machine.disk().claims.remove(&agent.number);
        if let Some(monitor) = &mut self.monitor {
            monitor.file_changed(&agent.home().join(REGISTRY), self.now);
        }
    }

    fn begin_call(&mut self, agent: &mut Agent) {
        let subagent = self
            .rng
            .choice(&agent.subagents)
            .cloned()
            .filter(|_| !self.one_in(4));
        let thread = subagent.as_deref();
        let is_command = !self.one_in(3);
        let text = if is_command {
            self.rng.choice(COMMANDS)
        } else {
            self.rng.choice(FILES)
        }
        .unwrap();
        // A thread that waits starts nothing.
        let is_blocked = agent.asked().any(|open| open.subagent == subagent);
        if is_blocked || agent.calls.iter().any(|open| open.call.text == text) {
            return;
        }
        let call = Call {
            id: format!("call-{}", self.next_serial()),
            text: text.into(),
            is_command,
        };
        self.tell(agent, thread, Happening::CallBegan(&call));
        let can_be_seen =
            agent.shows_waits_of(thread) || (agent.has_hooks && self.monitor.is_some());
        let stage = if can_be_seen && !self.one_in(3) {
            self.asked.push((agent.session.clone(), call.text.clone()));
            let is_posted = self.tell(agent, thread, Happening::Asked(&call));
            Stage::Asked { is_posted }
        } else {
            self.run(agent, &call, thread)
        };
        agent.calls.push(OpenCall {
            call,
            subagent,
            stage,
            was_clock_set: false,
        });
    }

    fn run(&mut self, agent: &Agent, call: &Call, subagent: Option<&str>) -> Stage {
        let thread = (
            "CODEX_THREAD_ID",
            subagent.unwrap_or(&agent.session).to_owned(),
        );
        let shell = ["bash", "-c", call.text.as_str()];
        Stage::Running(
            call.is_command
                .then(|| self.spawn(&shell, agent.cwd, Some(agent.runner), vec![thread])),
        )
    }

    /// Takes one of the calls whose stage `is_wanted` out of the agent.
    fn take_call(&mut self, agent: &mut Agent, is_wanted: fn(Stage) -> bool) -> Option<OpenCall> {
        let indices: Vec<usize> = (0..agent.calls.len())
            .filter(|&index| is_wanted(agent.calls[index].stage))
            .collect();
        Some(agent.calls.remove(self.rng.choice(indices)?))
    }

    fn answer(&mut self, agent: &mut Agent) {
        let Some(mut open) = self.take_call(agent, |stage| matches!(stage, Stage::Asked { .. }))
        else {
            return;
        };
        let thread = open.subagent.as_deref();
        if thread.is_some() && self.one_in(3) {
            self.tell(agent, thread, Happening::CallRefused(&open.call));
            return;
        }
        // An edit is over at once.
        if !open.call.is_command || self.one_in(3) {
            self.tell(agent, thread, Happening::CallEnded(&open.call));
            return;
        }
        self.say(|| format!("{} may run {:?}", agent.session, open.call));
        open.stage = self.run(agent, &open.call, thread);
        agent.calls.push(open);
    }

    fn end_call(&mut self, agent: &mut Agent) {
        let Some(open) = self.take_call(agent, |stage| matches!(stage, Stage::Running(_))) else {
            return;
        };
        if let Stage::Running(Some(process)) = open.stage {
            self.kill(process);
        }
        self.tell(
            agent,
            open.subagent.as_deref(),
            Happening::CallEnded(&open.call),
        );
    }

    fn start_subagent(&mut self, agent: &mut Agent) {
        let is_blocked = agent.asked().any(|open| open.subagent.is_none());
        if agent.kind == Kind::Gemini || agent.subagents.len() == 2 || is_blocked {
            return;
        }
        let id = format!("helper-{}", self.next_serial());
        self.tell(agent, None, Happening::SubagentStarted(&id));
        self.tell(agent, Some(&id), Happening::Prompted);
        agent.subagents.push(id);
    }

    fn finish_a_thread(&mut self, agent: &mut Agent) {
        let is_free = |id: &String| {
            agent
                .calls
                .iter()
                .all(|open| open.subagent.as_ref() != Some(id))
        };
        if let Some(index) = agent.subagents.iter().position(is_free) {
            let id = agent.subagents.remove(index);
            self.tell(agent, Some(&id), Happening::Finished);
            self.tell(agent, None, Happening::SubagentEnded(&id));
        } else if agent.calls.is_empty() {
            agent.is_in_turn = false;
            self.tell(agent, None, Happening::Finished);
        }
    }

    fn interrupt(&mut self, agent: &mut Agent) {
        // Codex's subagents would go on.
        if agent.kind == Kind::Codex && !agent.subagents.is_empty() {
            return;
        }
        for open in std::mem::take(&mut agent.calls) {
            if let Stage::Running(Some(process)) = open.stage {
                self.kill(process);
            }
        }
        for id in std::mem::take(&mut agent.subagents) {
            self.tell(agent, Some(&id), Happening::Interrupted);
        }
        agent.is_in_turn = false;
        self.tell(agent, None, Happening::Interrupted);
    }

    /// Starts a dev server, or has it run one of the commands that the agent may be asking about.
    fn run_server(&mut self, agent: &mut Agent) {
        let thread = vec![("CODEX_THREAD_ID", agent.session.clone())];
        match agent.server {
            Some(server) => {
                let command = self.rng.choice(COMMANDS).unwrap();
                self.say(|| format!("the server of {} runs {command}", agent.session));
                self.spawn(&["sh", "-c", command], agent.cwd, Some(server), thread);
            }
            None if agent.calls.is_empty() => {
                agent.server = Some(self.spawn(
                    &["node", "server.js"],
                    agent.cwd,
                    Some(agent.runner),
                    thread,
                ));
            }
            None => {}
        }
    }

    /// A turn in the same folder by a process that cannot be seen, as a teammate's or a container's
    /// is.
    fn log_a_turn_of_a_stranger(&mut self, neighbour: &Agent) {
        let number = self.next_serial() as usize;
        let mut stranger = Agent {
            number,
            session: format!("stranger-{number}"),
            has_hooks: false,
            subagents: Vec::new(),
            calls: Vec::new(),
            ..*neighbour
        };
        self.tell(&mut stranger, None, Happening::Prompted);
        self.tell(&mut stranger, None, Happening::Finished);
    }
}
