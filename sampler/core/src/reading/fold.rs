//! What each event does to a reading.

use std::borrow::Cow;
use std::collections::VecDeque;
use std::sync::Arc;

use pitlane_shared::{ContextSample, Millis, ToolRun, Work};

use super::state::{OpenCall, Phase, Reading, SeenCall, SeenMessage, Task, fingerprint};
use crate::event::{Event, Outcome, Provenance, Sink, TaskKind, Usage};
use crate::excerpt::{Excerpt, LastReply};
use crate::quotas::LimitsReport;
use crate::text::{as_kept, one_line, whole, whole_if_longer};

/// Past this many open calls, or tasks, the oldest is forgotten.
const MAX_OPEN: usize = 64;
const MAX_LIMIT_SCOPES: usize = 4;
/// Past this, the oldest is forgotten.
const RECENT_TOOLS: usize = 12;
/// When the history is full, every other sample goes, so it still spans the whole session.
const CONTEXT_SAMPLES: usize = 96;
/// A repeated message or call is recognised among so many before it.
const REMEMBERED_IDS: usize = 64;
/// No OS has longer paths.
const MAX_PATH_BYTES: usize = 32_768;

impl Sink for Reading {
    fn set_time(&mut self, at: Millis) {
        self.started_at.get_or_insert(at);
        self.at = at;
    }

    fn push_prompt<'a>(&mut self, text: &dyn Fn() -> Cow<'a, str>) {
        if self.keeps_excerpts {
            self.last_prompt = Excerpt::of_prompt(&text());
        }
    }

    fn push_reply<'a>(&mut self, text: &dyn Fn() -> Cow<'a, str>) {
        self.last_reply = Some(LastReply::of(&text(), self.keeps_excerpts));
    }

    fn push_question(&mut self, call_id: &str, text: &dyn Fn() -> Option<String>) {
        let call_id = as_kept(call_id);
        let call = self.open_calls.last_mut().filter(|call| call.id == call_id);
        if let Some(call) = call.filter(|_| self.keeps_excerpts) {
            call.input = text().map(|text| whole(&text).into());
        }
    }

    fn push(&mut self, event: Event) {
        match event {
            Event::SessionId(id) => set_line(&mut self.session_id, id),
            Event::Folder(cwd) => {
                if self.cwd.is_none() && (1..=MAX_PATH_BYTES).contains(&cwd.len()) {
                    self.cwd = Some(cwd.to_owned());
                }
            }
            Event::SubagentOf(parent) => {
                self.is_subagent = true;
                set_line(&mut self.parent, parent);
            }
            Event::Continues => self.continues_another = true,
            Event::ShownWith(session) => set_line(&mut self.shown_with, session),
            Event::AutomaticReviewer(has_one) => self.has_automatic_reviewer = has_one,
            // A running call may well report its progress in a new way.
            Event::UnknownRecord if !self.open_calls.is_empty() => {}
            Event::UnknownRecord => self.unknown_records = self.unknown_records.saturating_add(1),
            Event::Provider(provider) => set_line(&mut self.provider, provider),
            Event::Branch(branch) => set_line(&mut self.branch, branch),
            Event::Version(version) => set_line(&mut self.version, version),
            Event::Title { text, is_chosen } => {
                if is_chosen || !self.is_title_chosen {
                    self.is_title_chosen = is_chosen;
                    set_line(&mut self.title, text);
                }
            }
            Event::Model { name: "", .. } | Event::Window(0) | Event::SubagentUsage(..) => {}
            Event::TotalCost { dollars, .. } => self.spending.own_total = Some(dollars),
            Event::Model { name, is_requested } => self.set_model(name, is_requested),
            Event::Window(window) => self.window = Some(window),
            Event::Context(tokens) => self.set_context(tokens),
            Event::Compacted => {
                self.detour = None;
                self.compactions = self.compactions.saturating_add(1);
            }
            Event::Detour(detour) => self.detour = Some(detour),
            Event::Usage(usage) => self.count_usage(&usage),
            Event::RateLimits { scope, limits } => self.set_rate_limits(LimitsReport {
                scope: one_line(scope),
                limits: limits.to_vec(),
                seen_at: self.at,
            }),
            Event::LimitedUntil(at) => self.limited_until = Some(at),
            Event::Ready => {
                self.open_calls.clear();
                self.enter(Phase::Ready);
            }
            Event::Prompt => self.start_turn(),
            Event::Retry => self.enter(Phase::Awaiting),
            Event::Output => {
                self.turn_has_output = true;
                self.enter(Phase::Replying);
            }
            Event::ToolStarted {
                id,
                name,
                summary,
                kind,
            } => self.start_call(OpenCall {
                id: one_line(id),
                name: one_line(name),
                summary: summary.map(one_line),
                input: summary.and_then(whole_if_longer),
                kind,
                started_at: self.at,
                is_running: false,
                is_asked_about: false,
            }),
            Event::ToolRunning { id } => {
                let id = as_kept(id);
                if let Some(call) = self.open_calls.iter_mut().find(|call| call.id == id) {
                    call.is_running = true;
                }
            }
            Event::Asked { id } => self.ask_about(one_line(id)),
            Event::Answered { id } => self.answer(&as_kept(id)),
            Event::ToolEnded { id, failed } => self.end_call(&as_kept(id), failed),
            Event::TurnEnded { outcome, doubt_ms } => self.close_turn(outcome, doubt_ms),
            Event::TaskStarted {
                id,
                alias,
                kind,
                title,
            } => self.start_task(&as_kept(id), alias, kind, title),
            Event::TaskEnded { id } => self.end_task(&as_kept(id)),
            Event::AllTasksEnded => self.tasks.clear(),
            Event::Todo(change) => {
                Arc::make_mut(&mut self.todos).change(change, self.keeps_excerpts)
            }
        }
    }
}

impl Reading {
    fn enter(&mut self, phase: Phase) {
        if phase == Phase::Awaiting {
            self.last_reply = None;
            self.limited_until = None;
        }
        self.detour = None;
        self.phase = phase;
        self.phase_at = self.at;
    }

    fn start_turn(&mut self) {
        self.open_calls.clear();
        // Some providers number each turn's calls from the start.
        self.recent_calls = Arc::default();
        // A list that is done says nothing of the next piece of work.
        if self.todos.is_finished() {
            self.todos = Arc::default();
        }
        self.prompted_at = Some(self.at);
        self.turn_has_output = false;
        self.enter(Phase::Awaiting);
    }

    fn start_call(&mut self, call: OpenCall) {
        // Some providers give one id to each of a turn's calls, so a repeat has the same summary
        // too.
        let seen = SeenCall::of(&call.id, call.summary.as_deref());
        let is_open = self.open_calls.iter().any(|open| open.id == call.id);
        if !call.id.is_empty() && (is_open || self.recent_calls.contains(&seen)) {
            return;
        }
        push_bounded(Arc::make_mut(&mut self.recent_calls), seen, REMEMBERED_IDS);
        if self.open_calls.len() == MAX_OPEN {
            self.open_calls.remove(0);
        }
        self.open_calls.push(call);
        self.tool_calls += 1;
        self.turn_has_output = true;
        self.enter(Phase::Replying);
    }

    fn ask_about(&mut self, id: String) {
        let has_room = self.open_calls.len() < MAX_OPEN;
        match self.open_calls.iter_mut().find(|call| call.id == id) {
            Some(call) => {
                call.is_running = false;
                call.is_asked_about = true;
            }
            None if has_room => self.open_calls.push(OpenCall {
                id,
                started_at: self.at,
                is_asked_about: true,
                ..OpenCall::default()
            }),
            None => {}
        }
    }

    fn answer(&mut self, id: &str) {
        self.open_calls
            .retain(|call| call.id != id || !call.is_only_a_dialog());
        if let Some(call) = self.open_calls.iter_mut().find(|call| call.id == id) {
            call.is_running = true;
            call.is_asked_about = false;
        }
    }

    fn end_call(&mut self, id: &str, failed: bool) {
        // Calls without ids end in the reverse order, as a subagent's do within the call that
        // started it.
        if let Some(index) = self.open_calls.iter().rposition(|call| call.id == id) {
            let call = self.open_calls.remove(index);
            if !failed && Work::of_tool(&call.name) == Work::Editing {
                self.edited_at = Some(self.at);
            }
            self.add_recent_tool(ToolRun {
                failed,
                ..call.into_run(Some(self.at))
            });
        }
        // The result of a cancelled call can trail the end of its turn.
        if self.outcome().is_none() {
            let phase = if self.open_calls.is_empty() {
                Phase::Awaiting
            } else {
                Phase::Replying
            };
            self.enter(phase);
        }
    }

    fn add_recent_tool(&mut self, run: ToolRun) {
        push_bounded(
            Arc::make_mut(&mut self.recent_tools),
            Arc::new(run),
            RECENT_TOOLS,
        );
    }

    fn close_turn(&mut self, outcome: Outcome, doubt_ms: Millis) {
        self.open_calls.retain(|call| !call.is_only_a_dialog());
        for call in std::mem::take(&mut self.open_calls) {
            self.add_recent_tool(ToolRun {
                is_cut_short: true,
                ..call.into_run(Some(self.at))
            });
        }
        match &mut self.phase {
            // Agents mark the end of one turn more than once, and the less cheerful account is the
            // true one.
            Phase::Closed {
                outcome: first,
                doubt_ms: doubt,
            } => {
                *doubt = doubt_ms.min(*doubt);
                if outcome != Outcome::Finished {
                    *first = outcome;
                }
            }
            _ => {
                self.turns_closed += 1;
                self.enter(Phase::Closed { outcome, doubt_ms });
            }
        }
    }

    fn start_task(&mut self, id: &str, alias: &str, kind: TaskKind, title: &str) {
        self.tasks.retain(|task| task.id != id);
        if self.tasks.len() == MAX_OPEN {
            self.tasks.remove(0);
        }
        // A shell's task starts as its call ends, and is known by that call's command.
        let call = self.recent_tools.back().filter(|_| kind == TaskKind::Shell);
        let command = call.and_then(|call| call.summary.as_deref());
        self.tasks.push(Task {
            id: id.to_owned(),
            alias: one_line(alias),
            kind,
            title: one_line(command.unwrap_or(title)),
            started_at: self.at,
        });
    }

    fn end_task(&mut self, id: &str) {
        if !id.is_empty() {
            self.tasks.retain(|task| task.id != id && task.alias != id);
        }
    }

    fn set_context(&mut self, tokens: Option<u64>) {
        if self.context_tokens == tokens {
            return;
        }
        self.context_tokens = tokens;
        let Some(tokens) = tokens else { return };
        self.peak_tokens = self.peak_tokens.max(tokens);
        let history = Arc::make_mut(&mut self.context_history);
        if history.len() == CONTEXT_SAMPLES {
            *history = history.iter().copied().step_by(2).collect();
        }
        history.push(ContextSample {
            at: self.at,
            tokens,
        });
    }

    fn count_usage(&mut self, usage: &Usage) {
        self.unknown_records = 0;
        if usage.provenance == Provenance::Repeated {
            return;
        }
        let id = fingerprint(usage.mark.unwrap_or(usage.id));
        let output_tokens = usage.used.tokens.output;
        let model = self.model.as_deref().unwrap_or_default();
        let mut latest_first = self.recent_messages.iter_mut().rev().enumerate();
        let earlier = latest_first.find(|(_, seen)| seen.id == id && !usage.id.is_empty());
        let gained = match earlier {
            Some((calls_since, seen)) => {
                let gained = output_tokens.saturating_sub(seen.output_tokens);
                seen.output_tokens += gained;
                if calls_since == 0 && gained > 0 {
                    self.spending.amend_latest_call(model, usage);
                }
                gained
            }
            None => {
                let seen = SeenMessage { id, output_tokens };
                push_bounded(&mut self.recent_messages, seen, REMEMBERED_IDS);
                self.spending.add_call(model, usage);
                output_tokens
            }
        };
        self.output_tokens = self.output_tokens.saturating_add(gained);
    }

    fn set_rate_limits(&mut self, report: LimitsReport) {
        let reports = Arc::make_mut(&mut self.rate_limits);
        reports.retain(|other| other.scope != report.scope);
        reports.truncate(MAX_LIMIT_SCOPES - 1);
        reports.insert(0, report);
    }

    fn set_model(&mut self, name: &str, is_requested: bool) {
        self.is_model_requested = is_requested;
        if self.model.as_deref().is_some_and(|model| model != name) {
            self.peak_tokens = 0;
        }
        set_line(&mut self.model, name);
    }
}

/// Most records repeat these facts, so an unchanged one costs no allocation. An empty one says
/// nothing.
fn set_line(field: &mut Option<String>, text: &str) {
    if !text.is_empty() && field.as_deref() != Some(text) {
        *field = Some(one_line(text));
    }
}

fn push_bounded<T>(queue: &mut VecDeque<T>, item: T, bound: usize) {
    if queue.len() == bound {
        queue.pop_front();
    }
    queue.push_back(item);
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::event::ToolKind;

    fn read(events: impl IntoIterator<Item = Event<'static>>) -> Reading {
        let mut reading = Reading::default();
        events.into_iter().for_each(|event| reading.push(event));
        reading
    }

    fn id(number: usize) -> &'static str {
        number.to_string().leak()
    }

    fn start(number: usize) -> Event<'static> {
        Event::ToolStarted {
            id: id(number),
            name: id(number),
            summary: None,
            kind: ToolKind::Plain,
        }
    }

    #[test]
    fn of_too_many_calls_tasks_or_recent_tools_the_oldest_are_forgotten() {
        let task = |number| Event::TaskStarted {
            id: id(number),
            alias: "",
            kind: TaskKind::Shell,
            title: "",
        };
        let open = read((0..100).flat_map(|number| [start(number), task(number)]));
        assert_eq!(
            (open.open_calls.len(), open.tasks.len(), open.tool_calls),
            (64, 64, 100)
        );
        assert_eq!([&open.open_calls[0].id, &open.tasks[0].id], ["36"; 2]);

        let ended = read((0..100).flat_map(|number| {
            [
                start(number),
                Event::ToolEnded {
                    id: id(number),
                    failed: false,
                },
            ]
        }));
        assert_eq!(
            (
                ended.recent_tools.len(),
                ended.recent_tools[0].name.as_str()
            ),
            (12, "88")
        );
    }

    #[test]
    fn a_call_or_a_task_is_known_by_an_id_that_is_too_long_to_keep_whole() {
        let id = &*"x".repeat(500).leak();
        let mut reading = read([
            Event::ToolStarted {
                id,
                name: "bash",
                summary: None,
                kind: ToolKind::Unstarted,
            },
            Event::ToolRunning { id },
            Event::TaskStarted {
                id,
                alias: "",
                kind: TaskKind::Subagent,
                title: "",
            },
        ]);
        assert!(reading.open_calls[0].is_running);
        reading.push(Event::TaskEnded { id });
        assert_eq!(reading.tasks, []);
    }

    #[test]
    fn a_repeat_counts_again_only_once_it_has_been_forgotten() {
        assert_eq!(
            [64, 65].map(|calls| read((0..calls).chain([0]).map(start)).tool_calls),
            [64, 66]
        );
    }

    #[test]
    fn the_context_s_history_is_thinned_and_still_spans_the_session() {
        let history = read((1..=10_000).map(|tokens| Event::Context(Some(tokens)))).context_history;
        assert!((48..=96).contains(&history.len()));
        assert_eq!(
            [history[0].tokens, history[history.len() - 1].tokens],
            [1, 10_000]
        );
    }

    #[test]
    fn a_path_that_no_system_has_is_ignored() {
        assert_eq!(
            [32_768, 32_769].map(|bytes| read([Event::Folder("/".repeat(bytes).leak())])
                .cwd
                .is_some()),
            [true, false]
        );
    }
}
