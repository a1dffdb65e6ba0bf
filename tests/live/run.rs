//! Plays a user and a model, and so knows the true state at each moment.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use pitlane_shared::{Exit, Pace, Session, State, words};
use pitlane_tests::lab::Lab;
use pitlane_tests::process::{Signal, family, send_signal};
use pitlane_tests::sampler::Sampler;
use pitlane_tests::tmux::Tmux;
use pitlane_tests::{READS_PROC, wait_for, wait_until};

use crate::agents::{self, Agent, Manner, RISKY, SAFE};
use crate::model_api::{Call, ModelApi, OUTPUT_TOKENS};
use crate::sealed::SealedLab;

/// After a true change, the agent itself needs up to this long to write anything. It is not scored.
const GRACE: Duration = Duration::from_secs(1);
const SAMPLE_EVERY: Duration = Duration::from_millis(50);

pub const SHORT_DWELL: Duration = Duration::from_millis(1500);

pub struct Options {
    pub agent: Agent,
    pub has_hooks: bool,
    /// The hooks are installed with `--answer`.
    pub is_answered: bool,
    pub is_old_claude: bool,
    /// The agent is not told which pane it is in.
    pub hides_tmux: bool,
    pub settings: &'static str,
    /// Changes the agent's own files before it starts.
    pub prepare: fn(&Lab),
    /// What is run in place of the usual command. The test then waits for it by itself.
    pub command: Option<&'static [&'static str]>,
    /// How long each state is held and watched.
    pub dwell: Duration,
}

impl Options {
    pub fn of(agent: Agent) -> Self {
        Self {
            agent,
            has_hooks: false,
            is_answered: false,
            is_old_claude: false,
            hides_tmux: false,
            settings: "notify: {threshold_ms: 0}",
            prepare: |_| {},
            command: None,
            dwell: Duration::from_secs(4),
        }
    }
}

pub struct Run<'a> {
    pub sampler: Sampler,
    pub tmux: Tmux<'a>,
    pub pane: String,
    pub pid: u32,
    pub lab: &'a SealedLab,
    pub options: Options,
    pub manner: Manner,
    api: ModelApi,
    tokens: u64,
    /// Samples by the true state and the one shown.
    tally: RefCell<BTreeMap<(&'static str, &'static str), u32>>,
}

/// Starts a sampler and the agent, lets `play` work it, and scores what the board showed.
pub fn drive(options: Options, play: impl FnOnce(&mut Run)) {
    let mut lab = if options.is_old_claude {
        SealedLab::with_old_claude()
    } else {
        SealedLab::new()
    };
    let api = ModelApi::start();
    let project = lab.folder("project");
    for script in [SAFE, RISKY] {
        lab.script(
            script,
            "touch started; until [ -e released ]; do sleep 0.05; done; rm started released",
        );
        std::fs::rename(lab.path("bin").join(script), project.join(script)).unwrap();
    }
    let manner = agents::set_up(options.agent, &mut lab, &api.url, project.to_str().unwrap());
    lab.configure(options.settings);
    (options.prepare)(&lab);
    if options.has_hooks {
        let flags: &[&str] = if options.is_answered {
            &["--answer"]
        } else {
            &[]
        };
        lab.cli(&[&["hooks", "install", &options.agent.id()], flags].concat())
            .succeeded();
    }
    let sampler = lab.serve();
    let tmux = Tmux::start(&lab, "tmux");
    let hide: &[&str] = if options.hides_tmux {
        &["-u", "TMUX_PANE"]
    } else {
        &[]
    };
    tmux.run(&["set", "-g", "remain-on-exit", "on"]);
    let (pane, pid) = tmux.open(
        &["new-session", "-x", "120", "-y", "40"],
        "project",
        &[hide, options.command.unwrap_or(manner.command)].concat(),
    );
    let mut run = Run {
        sampler,
        tmux,
        pane,
        pid,
        lab: &lab,
        options,
        manner,
        api,
        tokens: 20_000,
        tally: RefCell::default(),
    };
    if run.options.command.is_none() {
        run.wait_until_ready();
    }
    play(&mut run);
    run.score();
}

impl Run<'_> {
    pub fn wait_until_ready(&self) {
        if self.options.agent == Agent::Codex && self.options.has_hooks {
            self.tmux.wait_for_text(&self.pane, "ooks need");
            wait_for("the hooks to be trusted", || {
                self.tmux.keys(&self.pane, &["2", "Enter"]);
                std::thread::sleep(Duration::from_millis(500));
                !self.tmux.screen(&self.pane).contains("ooks need")
            });
        }
        self.tmux.wait_for_text(&self.pane, self.manner.ready);
        if self.options.agent == Agent::Cline {
            self.tmux.wait_for_text(&self.pane, "ClinePass");
            self.tmux.keys(&self.pane, &["Escape"]);
            wait_for("its advertisement to go", || {
                !self.tmux.screen(&self.pane).contains("to close")
            });
        }
        // Some show their prompt before they have finished starting.
        let has_started = |session: &Session| {
            session.session_id.is_some()
                || !matches!(
                    self.options.agent,
                    Agent::Codex | Agent::Gemini | Agent::Copilot | Agent::Qwen | Agent::Vibe
                )
        };
        self.sampler
            .wait_for_board("one idle car", |board| match &board.sessions[..] {
                [session] => session.state == State::Idle && has_started(session),
                _ => false,
            });
    }

    /// Notices are numbered from 1, so this is how many alerts there have been.
    pub fn alerts_so_far(&self) -> u64 {
        let board = self
            .sampler
            .wait_for_board("an alert", |board| !board.notices.is_empty());
        board.notices.iter().map(|notice| notice.id).max().unwrap()
    }

    pub fn wait_for_label(&self, label: &str) -> Session {
        self.sampler
            .wait_for_session(label, |session| words::label(session) == label)
    }

    pub fn session(&self) -> Session {
        let sessions = self.sampler.board().sessions;
        assert_eq!(sessions.len(), 1, "one agent is one car: {sessions:#?}");
        sessions.into_iter().next().unwrap()
    }

    #[track_caller]
    pub fn expect(&self, state: State) -> Session {
        wait_until(state.key(), || {
            let session = self.session();
            if session.state == state {
                Ok(session)
            } else {
                Err((Box::new(session), self.screen()))
            }
        })
    }

    fn screen(&self) -> Vec<String> {
        self.tmux
            .screen(&self.pane)
            .lines()
            .filter(|line| !line.trim().is_empty())
            .map(String::from)
            .collect()
    }

    /// The truth has just become `state`, and stays so for the dwell, while `meanwhile` is called
    /// again and again.
    fn hold_while(&self, state: State, mut meanwhile: impl FnMut()) -> Session {
        let began = Instant::now();
        while began.elapsed() < self.options.dwell {
            meanwhile();
            std::thread::sleep(SAMPLE_EVERY);
            if began.elapsed() > GRACE {
                let shown = self.session().state;
                let mut tally = self.tally.borrow_mut();
                *tally.entry((state.key(), shown.key())).or_default() += 1;
            }
        }
        self.expect(state)
    }

    pub fn hold(&self, state: State) -> Session {
        self.hold_while(state, || {})
    }

    pub fn enter(&self, line: &str) {
        self.tmux.enter(&self.pane, line);
    }

    pub fn next_call(&mut self) -> Call {
        self.tokens += 1000;
        self.api
            .next(self.tokens)
            .unwrap_or_else(|| panic!("the model was not called: {:#?}", self.screen()))
    }

    pub fn prompt(&mut self, prompt: &str) -> Call {
        self.enter(prompt);
        self.next_call()
    }

    /// Ends the turn, and checks all that a finished session shows.
    pub fn finish(&self, call: Call) {
        call.reply("All done.");
        self.hold(State::Idle);
        // Claude Code's own figure leaves out the last reply.
        let tokens = match self.options.agent {
            Agent::Claude => self.tokens,
            _ => self.tokens + OUTPUT_TOKENS,
        };
        let done = self
            .sampler
            .wait_for_session("done, with its fill", |session| {
                session.is_done() && session.context_tokens == Some(tokens)
            });
        assert!(self.options.agent.is_agent_of(&done));
        assert_eq!(done.name, "project");
        assert_eq!(done.skipped_lines, 0);
        // Cline does not log its window, and no list has the scripted model.
        let has_window = done.fill().is_some() || self.options.agent == Agent::Cline;
        assert!(
            has_window && done.model.is_some() && done.pid.is_some(),
            "{done:#?}"
        );
    }

    pub fn slow_turn(&mut self) {
        let mut call = self.prompt("Think it over");
        assert!(self.hold(State::Thinking).is_churning);
        let mut stream = || {
            call.say(&format!(
                "{} words of a reply, and more of them.\n\n",
                fastrand::u32(..)
            ))
        };
        self.hold_while(State::Thinking, &mut stream);
        // A daemon's sockets are not one thread's, and the portable build counts no bytes.
        if self.options.agent != Agent::Codex && READS_PROC {
            wait_for("streaming", || {
                stream();
                self.session().pace == Some(Pace::Streaming)
            });
        }
        self.finish(call);
        assert_eq!(self.session().last_prompt.as_deref(), Some("Think it over"));
        assert!(self.session().last_reply.is_some());
        if self.options.agent == Agent::Pi && self.options.has_hooks {
            self.tmux.wait_for_text(&self.pane, "Finished after");
        }
    }

    pub fn closing_question(&mut self) {
        self.prompt("Choose a way")
            .reply("I see two ways.\n\nWhich one do you want?");
        let session = self.wait_for_label("Asks you");
        assert_eq!(
            session.last_reply.as_deref(),
            Some("Which one do you want?")
        );
    }

    /// Returns the name of the tool that the model calls.
    pub fn ask_to_run(&mut self, prompt: &str, command: &str) -> &'static str {
        let (name, arguments) = (self.manner.shell_tool)(command);
        self.prompt(prompt).use_tool(name, arguments);
        name
    }

    pub fn run_to_the_end(&mut self, tool: &str, command: &str) {
        wait_until("the tool to start", || {
            if self.lab.path("project/started").exists() {
                Ok(())
            } else {
                Err(self.screen())
            }
        });
        let session = self.hold(State::Tool);
        assert!(
            [tool, "Bash"].contains(&session.current_tool.as_deref().unwrap())
                && session.tool_summary.as_deref() == Some(command),
            "{session:#?}"
        );
        self.lab.write("project/released", "");
        let call = self.next_call();
        self.hold(State::Thinking);
        self.finish(call);
    }

    pub fn tool(&mut self) {
        let tool = self.ask_to_run("Run the safe one", SAFE);
        // It asks about every command, or about none.
        if self.options.agent == Agent::Cline {
            self.tmux.wait_for_text(&self.pane, self.manner.asking);
            self.tmux.keys(&self.pane, &[self.manner.approve]);
        }
        self.run_to_the_end(tool, SAFE);
    }

    pub fn approval(&mut self) {
        let tool = self.ask_to_run("Run the risky one", RISKY);
        self.tmux.wait_for_text(&self.pane, self.manner.asking);
        if self.options.agent == Agent::Pi && !self.options.has_hooks {
            // This one leaves no trace, and Pitlane must say so and not guess.
            assert!(
                self.sampler
                    .detail(&self.expect(State::Tool).id)
                    .blind_spot
                    .unwrap()
                    .contains("hook")
            );
        } else {
            self.hold(State::NeedsYou);
        }
        self.tmux.keys(&self.pane, &[self.manner.approve]);
        self.run_to_the_end(tool, RISKY);
    }

    pub fn interrupt(&mut self) {
        let mut call = self.prompt("Write an essay");
        self.hold_while(State::Thinking, || {
            call.say(&format!("Paragraph {}.\n\n", fastrand::u32(..)))
        });
        for key in self.manner.interrupt {
            // Two escapes in one write are read as one other key.
            std::thread::sleep(Duration::from_millis(200));
            self.tmux.keys(&self.pane, &[key]);
        }
        assert!(
            !self.hold(State::Idle).is_unseen,
            "the user's own Esc is no news"
        );
        // Some put the prompt back, to be edited.
        self.tmux.keys(&self.pane, &["C-u"]);
    }

    pub fn error(&mut self) {
        let call = self.prompt("Try this");
        self.hold(State::Thinking);
        call.refuse();
        // Claude Code tries once more with other options.
        wait_for("the error on the screen", || {
            self.api.waiting().for_each(Call::refuse);
            self.tmux.screen(&self.pane).contains("Scripted refusal")
        });
        assert!(self.hold(State::Error).is_unseen);
    }

    pub fn kill(&mut self) {
        let _call = self.prompt("One more thing");
        let pid = self.hold(State::Thinking).pid.unwrap();
        for pid in family(self.pid).into_iter().chain([pid]) {
            send_signal(pid, Signal::KILL);
        }
        assert_eq!(self.hold(State::Ended).exit, Some(Exit::Crashed));
        self.sampler.wait_for_sleep();
    }

    /// Prints the share of samples that showed the true state, and fails if it is too low.
    fn score(&self) {
        let tally = self.tally.borrow();
        let all: u32 = tally.values().sum();
        let wrong: Vec<_> = tally
            .iter()
            .filter(|((truth, shown), _)| truth != shown)
            .collect();
        let right = all - wrong.iter().map(|(_, count)| *count).sum::<u32>();
        let share = 100.0 * f64::from(right) / f64::from(all);
        print!("right {share:.1}% of {all} samples {wrong:?} ");
        // With no registry, a turn's end shows 3 s late, which is a tenth of that short run.
        let floor = if self.options.is_old_claude {
            85.0
        } else {
            99.0
        };
        assert!(share >= floor);
    }
}

impl Drop for Run<'_> {
    fn drop(&mut self) {
        self.lab.end_its_processes();
    }
}
