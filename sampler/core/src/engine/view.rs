//! A car as clients see it.

use pitlane_shared::{Agent, Detail, Evidence, Pace, Session, State, Subagent};

use super::car::Car;
use crate::log::{Phase, Reading};
use crate::settings::Settings;
use crate::text::{last_part, one_line};
use crate::{agents, models};

/// Without its title, command and path.
pub fn private(session: Session) -> Session {
    Session {
        title: None,
        cwd: None,
        tool_summary: None,
        ..session
    }
}

impl Car {
    /// A fact from the log, or else from the hooks.
    fn fact<'a, T>(&'a self, get: impl Fn(&'a Reading) -> Option<T>) -> Option<T> {
        self.dossier
            .log
            .iter()
            .chain(&self.dossier.hooks)
            .find_map(|account| get(&account.reading))
    }

    fn cwd(&self) -> Option<String> {
        self.dossier
            .sighting
            .cwd
            .clone()
            .or_else(|| self.fact(|reading| reading.cwd.clone()))
    }

    fn session_id(&self) -> Option<String> {
        self.dossier
            .sighting
            .session_id
            .clone()
            .or_else(|| self.fact(|reading| reading.session_id.clone()))
    }

    /// The window, and whether it is only assumed.
    fn window(&self, settings: &Settings) -> Option<(u64, bool)> {
        let model = self.fact(|reading| reading.model.as_deref());
        let chosen = model.and_then(|model| settings.context_window(model));
        let logged = || self.dossier.log.as_ref()?.reading.window;
        // A hook's window is that of the model it spoke of, which the user may have changed since.
        let hooked = || {
            let hooks = &self.dossier.hooks.as_ref()?.reading;
            hooks
                .window
                .filter(|_| hooks.model.is_none() || hooks.model.as_deref() == model)
        };
        let peak = self.fact(|reading| Some(reading.peak_tokens)).unwrap_or(0);
        let assumed = || models::correct(self.dossier.assumed_window?, peak);
        chosen
            .or_else(logged)
            .or_else(hooked)
            .map(|window| (window, false))
            .or_else(|| Some((assumed()?, true)))
    }

    pub fn session(&self, id: String, host: &str, settings: &Settings) -> Session {
        let (dossier, state, rules) = (&self.dossier, self.belief.state, &settings.monitor);
        let sighting = &dossier.sighting;
        let subagents = if state.is_in_turn() {
            dossier.subagents()
        } else {
            Vec::new()
        };
        let call = match state {
            State::Tool => dossier.open_call(),
            State::NeedsYou => dossier.blocked_call(),
            _ => None,
        };
        let subagent = subagents
            .first()
            .filter(|_| state == State::Tool && call.is_none())
            .map(|(task, _)| task);

        let is_thinking = state == State::Thinking;
        let story = dossier
            .story()
            .map(|(story, _)| &story.reading)
            .filter(|story| story.is_turn_open());
        let is_stalled = is_thinking && dossier.signals.is_stalled(rules);
        let has_replied = story.is_some_and(|story| story.phase == Phase::Replying);
        let is_active =
            self.belief.evidence == Evidence::Process || dossier.signals.is_active(rules);
        let is_churning = is_thinking && !is_stalled && !has_replied && is_active;
        let pace = || {
            dossier.signals.pace(
                is_churning,
                story.is_some_and(|story| story.turn_has_output),
                rules,
            )
        };

        let totals = dossier
            .log
            .as_ref()
            .map(|log| &log.reading)
            .filter(|reading| !reading.is_partial);
        let hooked_calls = dossier
            .hooks
            .as_ref()
            .filter(|_| sighting.log.is_none())
            .map(|hooks| hooks.reading.tool_calls);
        let cwd = self.cwd();
        let program = sighting
            .process
            .as_ref()
            .filter(|_| sighting.agent == Agent::Other)
            .map(|process| process.name.as_str());
        Session {
            id,
            session_id: self.session_id(),
            agent: sighting.agent,
            agent_id: sighting.agent.key().into(),
            requests: Vec::new(),
            host: host.to_owned(),
            number: self.number,
            name: one_line(
                cwd.as_deref()
                    .map(last_part)
                    .or(program)
                    .unwrap_or(sighting.agent.title()),
            ),
            title: sighting
                .title
                .clone()
                .or_else(|| self.fact(|reading| reading.title.clone())),
            cwd,
            branch: self.fact(|reading| reading.branch.clone()),
            model: self.fact(|reading| reading.model.clone()),
            pid: sighting.certain_process().map(|process| process.id.pid),
            state,
            state_since: self.since,
            turn_ms: self.turn_ms,
            tmux_pane: sighting
                .terminal()
                .and_then(|terminal| terminal.variable("TMUX_PANE"))
                .map(one_line),
            evidence: self.belief.evidence,
            reason: self.belief.reason.clone(),
            is_churning,
            is_stalled,
            pace: is_thinking.then(|| if is_stalled { Pace::Coasting } else { pace() }),
            byte_rate: dossier.signals.byte_rate().filter(|_| is_thinking),
            current_tool: call
                .map(|call| call.name.clone())
                .or_else(|| subagent.map(|_| "Agent".to_owned())),
            tool_summary: call
                .and_then(|call| call.summary.clone())
                .or_else(|| subagent.map(|task| task.title.clone())),
            is_unseen: self.is_unseen,
            is_unreachable: false,
            is_muted: self.is_muted,
            context_tokens: self.fact(|reading| reading.context_tokens),
            context_window: self.window(settings).map(|(window, _)| window),
            compactions: self.compactions,
            subagents: subagents.len() as u32,
            background_tasks: if state == State::Ended {
                0
            } else {
                dossier.background_tasks() as u32
            },
            tool_calls: totals.map(|totals| totals.tool_calls).or(hooked_calls),
            output_tokens: totals.map(|totals| totals.output_tokens),
            skipped_lines: dossier
                .log
                .as_ref()
                .map_or(0, |log| log.reading.skipped_lines),
            exit: self.ending.map(|ending| ending.exit),
        }
    }

    pub fn detail(&self, settings: &Settings) -> Detail {
        let dossier = &self.dossier;
        let vitals = dossier
            .signals
            .latest
            .filter(|_| self.ending.is_none())
            .unwrap_or_default();
        let reading = self.fact(Some);
        let running = reading
            .iter()
            .filter(|_| self.belief.state.is_in_turn())
            .flat_map(|reading| &reading.open_calls);
        let running = running.map(|call| pitlane_shared::ToolRun {
            name: call.name.clone(),
            started_at: call.started_at,
            ..Default::default()
        });
        let subagents = dossier
            .subagents()
            .into_iter()
            .filter(|_| self.belief.state.is_in_turn())
            .map(|(task, call)| Subagent {
                title: if settings.privacy || task.title.is_empty() {
                    "Subagent".into()
                } else {
                    task.title
                },
                started_at: task.started_at,
                current_tool: call.map(|call| call.name.clone()),
            });
        Detail {
            version: self.fact(|reading| reading.version.clone()),
            terminal: dossier
                .sighting
                .terminal()
                .and_then(|process| crate::desktop::describe(process)),
            cpu_percent: vitals.cpu_percent.map(|percent| percent.round() as u32),
            memory_bytes: vitals.memory_bytes,
            sockets: vitals.sockets,
            is_window_assumed: self
                .window(settings)
                .is_some_and(|(_, is_assumed)| is_assumed),
            context_history: reading
                .map(|reading| reading.context_history.to_vec())
                .unwrap_or_default(),
            recent_tools: reading
                .iter()
                .flat_map(|reading| {
                    reading
                        .recent_tools
                        .iter()
                        .map(|run| pitlane_shared::ToolRun::clone(run))
                })
                .chain(running)
                .collect(),
            subagents: subagents.collect(),
            rate_limits: reading
                .map(|reading| reading.rate_limits.clone())
                .unwrap_or_default(),
            resume_command: self.resume_command().filter(|_| !settings.privacy),
            blind_spot: self.blind_spot().map(str::to_owned),
        }
    }

    fn resume_command(&self) -> Option<String> {
        let session_id = self
            .session_id()
            .filter(|id| agents::is_plain_id(id) && !id.starts_with('-'))?;
        let command = agents::of(self.dossier.sighting.agent)
            .resume_command(&session_id)?
            .join(" ");
        Some(match self.cwd() {
            Some(cwd) => crate::shell::in_folder(&cwd, &command)?,
            None => command,
        })
    }

    fn shows_approvals_in_title(&self) -> bool {
        let sighting = &self.dossier.sighting;
        agents::of(sighting.agent).asking_title().is_some()
            && sighting
                .terminal()
                .is_some_and(|terminal| terminal.variable("TMUX_PANE").is_some())
    }

    fn blind_spot(&self) -> Option<&'static str> {
        let sighting = &self.dossier.sighting;
        if sighting.is_join_in_doubt {
            Some(
                "Several of these agents run in this folder, so its process is unknown. A hook would tell them apart: run “pitlane hooks install”.",
            )
        } else if sighting.process.is_none() {
            Some(
                "No process on this machine is known to write this log, so its exit cannot be seen.",
            )
        } else if sighting.report.is_none()
            && self.dossier.hooks.is_none()
            && !self.shows_approvals_in_title()
        {
            Some(
                "A prompt for approval may leave no trace here, and then looks like a running tool. A hook would add it: run “pitlane hooks install”.",
            )
        } else {
            None
        }
    }
}
