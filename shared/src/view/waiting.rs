//! What waits for the user, most urgent first. It is also the recap after a break.

use crate::{
    AlertKind, Board, Detail, Millis, Request, RequestKind, Session, State, WholeRequest, words,
};

use super::filter::Group;
use super::order::sorted_by_key;
use super::{answer, caption};

/// Of a plan the list has the start, and the details have all.
const PLAN_CHARS: usize = 240;
/// A longer command would push the other waits out of sight, so the list has its start and its end.
const MOST_LINES: usize = 6;
const MOST_CHARS: usize = 600;
/// What is shown of such a command's start, and of its last line.
const START_LINES: usize = MOST_LINES - 3;
const START_CHARS: usize = MOST_CHARS / 2;
const END_CHARS: usize = MOST_CHARS / 4;
/// A question is found in its whole reply by so much of its start.
const QUESTION_START_CHARS: usize = 24;
/// With more than this to say of its folder and its arguments, a command is allowed only in the
/// dialog.
const MOST_CONDITION_BYTES: usize = 240;

/// In falling order of urgency.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cause {
    Request,
    Question,
    /// It was waiting when its host went silent.
    Unreachable,
    Failure,
    Crash,
    Stall,
    #[default]
    Finished,
    /// It has ended, and a server of its has not.
    Server,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Entry {
    /// The lasting id of its request, or else the id of its session.
    pub key: String,
    pub session: String,
    pub cause: Cause,
    pub since: Millis,
    pub title: String,
    /// Which session it is: `shop #3`.
    pub place: String,
    /// What became of it, as in "3 minutes ago it …".
    pub verb: &'static str,
    /// Our own words, and the agent's that follow them.
    pub lead: String,
    pub words: String,
    pub is_command: bool,
    /// `words` leaves out a part, which the details have.
    pub is_abridged: bool,
    pub request: Option<Request>,
    /// Set if `words` and this are all that there is to know of a request that can be answered.
    pub conditions: Option<String>,
    pub why_unanswerable: Option<String>,
    pub can_reply: bool,
    pub remark: String,
    pub has_ended: bool,
    pub can_dismiss: bool,
    /// It has left the list, and only keeps its place while that is held still.
    pub is_gone: bool,
}

impl Cause {
    pub fn tone(self) -> &'static str {
        match self {
            Self::Request | Self::Question | Self::Unreachable | Self::Stall => "needs-you",
            Self::Failure | Self::Crash => "error",
            Self::Finished | Self::Server => "done",
        }
    }

    /// Its name in `pitlane recap --json`.
    pub fn key(self) -> &'static str {
        match self {
            Self::Request => "request",
            Self::Question => "question",
            Self::Unreachable => "unreachable",
            Self::Failure => "failure",
            Self::Crash => "crash",
            Self::Stall => "stall",
            Self::Finished => "finished",
            Self::Server => "server",
        }
    }

    /// `None` if nothing of it waits.
    pub fn of(session: &Session) -> Option<Self> {
        let is_waiting = session.state == State::NeedsYou || session.is_asking;
        Some(match session.state {
            _ if session.is_unreachable && is_waiting => Self::Unreachable,
            State::NeedsYou => Self::Request,
            // How it went is the business of the agent that runs it.
            _ if session.is_delegate => return None,
            State::Idle | State::Ended if session.is_asking => Self::Question,
            State::Error => Self::Failure,
            State::Ended if session.is_unseen && session.has_crashed() => Self::Crash,
            State::Ended if session.is_unseen && session.reason.is_some() => Self::Failure,
            State::Thinking if session.is_stalled && !session.is_unreachable => Self::Stall,
            State::Idle | State::Ended if session.is_unseen => Self::Finished,
            _ if !session.ports_left_open.is_empty() => Self::Server,
            _ => return None,
        })
    }
}

pub fn entries(board: &Board) -> Vec<Entry> {
    let mut entries = Vec::new();
    for session in &board.sessions {
        let Some(cause) = Cause::of(session) else {
            continue;
        };
        let entry = Entry::of(board, session, cause);
        if cause == Cause::Request && !session.requests.is_empty() {
            entries.extend(
                session
                    .requests
                    .iter()
                    .map(|request| entry.about(request, session, board.privacy)),
            );
        } else {
            entries.push(entry);
        }
    }
    sorted_by_key(entries, |entry| (entry.cause, entry.since))
}

/// Every session: those that wait in the list's order, then those at work, then the rest.
pub fn most_urgent_first(board: &Board) -> Vec<&Session> {
    let mut sessions: Vec<&Session> = board.sessions.iter().collect();
    sessions.sort_by_key(|session| {
        let first_request = session.requests.first();
        let since = first_request.map_or(session.state_since, |request| request.since);
        let wait = Cause::of(session).map(|cause| (cause, since));
        (wait.is_none(), wait, Group::of(session), session.number)
    });
    sessions
}

/// Whether `fresh` moves or drops one of `before`.
pub fn is_shifted(before: &[Entry], fresh: &[Entry]) -> bool {
    let stays =
        |(entry, other): (&Entry, &Entry)| entry.key == other.key && entry.cause == other.cause;
    before.len() > fresh.len() || !before.iter().zip(fresh).all(stays)
}

/// The list while it is held still. What has left keeps its place, and newcomers wait at the end.
pub fn held(before: &[Entry], mut fresh: Vec<Entry>) -> Vec<Entry> {
    let mut held = Vec::new();
    for entry in before {
        held.push(
            match fresh.iter().position(|other| other.key == entry.key) {
                Some(place) => fresh.remove(place),
                None => Entry {
                    is_gone: true,
                    ..entry.clone()
                },
            },
        );
    }
    held.append(&mut fresh);
    held
}

impl Entry {
    fn of(board: &Board, session: &Session, cause: Cause) -> Self {
        let has_ended = session.state == State::Ended;
        let body = |kind| words::alert_body(kind, session, session.turn_ms);
        let last_words = session.last_reply.clone();
        let (verb, lead, words) = match cause {
            Cause::Request => ("waiting", words::request(session), None),
            Cause::Question if has_ended => (
                "asked and exited",
                String::new(),
                Some(words::request(session)),
            ),
            Cause::Question => ("asked", String::new(), Some(words::request(session))),
            Cause::Unreachable => {
                let lead = format!("{} has gone silent. The last that I heard:", session.host);
                ("began to wait", lead, Some(words::request(session)))
            }
            Cause::Failure => ("failed", body(AlertKind::Error), None),
            Cause::Crash if session.is_closed_mid_turn => {
                ("closed mid-turn", body(AlertKind::Crash), None)
            }
            Cause::Crash => ("crashed", body(AlertKind::Crash), None),
            Cause::Stall => ("stalled", body(AlertKind::Stall), None),
            Cause::Finished if has_ended => ("finished and exited", String::new(), last_words),
            Cause::Finished => ("finished", String::new(), last_words),
            Cause::Server => ("exited", String::new(), last_words),
        };
        let has_no_words = cause == Cause::Finished && words.is_none();
        let host = if session.host == board.host {
            String::new()
        } else {
            format!(" on {}", session.host)
        };
        Self {
            key: session.id.clone(),
            session: session.id.clone(),
            cause,
            since: session.state_since,
            title: caption::title(session).into(),
            place: format!(
                "{} #{}{host}",
                caption::isolated(session.project()),
                session.number
            ),
            verb,
            lead: if has_no_words {
                body(AlertKind::Done)
            } else {
                lead
            },
            words: words.unwrap_or_default(),
            is_command: false,
            is_abridged: false,
            request: None,
            conditions: None,
            why_unanswerable: None,
            can_reply: session.can_prompt,
            remark: caption::remark(board, session)
                .filter(|_| has_ended)
                .unwrap_or_default(),
            has_ended,
            can_dismiss: can_dismiss(session),
            is_gone: false,
        }
    }

    fn about(&self, request: &Request, session: &Session, is_private: bool) -> Self {
        let is_first = session.requests.first() == Some(request);
        let own_reason = session.reason.clone().filter(|_| is_first);
        let reason =
            own_reason.unwrap_or_else(|| words::reason(request.kind, request.tool.as_deref()));
        let has_words = request.summary.is_some();
        Self {
            key: request.lasting_id().into(),
            request: Some(request.clone()),
            since: request.since,
            lead: reason + if has_words { ":" } else { "" },
            words: request.summary.clone().unwrap_or_default(),
            is_command: has_words,
            remark: if request.kind == RequestKind::Approval
                && !has_words
                && !is_private
                && request.answers.is_empty()
            {
                "Only its terminal shows what exactly.".into()
            } else {
                String::new()
            },
            ..self.clone()
        }
    }

    /// Whether its session's details have more of it.
    pub fn needs_details(&self) -> bool {
        self.cause == Cause::Request
            || self.has_ended
            || (self.cause == Cause::Question && self.words.ends_with('…'))
    }

    /// With all of its command or question, of which the board has only one line.
    pub fn completed(&self, detail: &Detail) -> Self {
        let mut entry = self.clone();
        let is_own = |whole: &&WholeRequest| Some(&whole.request) == self.request.as_ref();
        if let Some(whole) = detail.requests.iter().find(is_own) {
            entry.take_whole(whole);
        } else if let Some(reply) = detail
            .last_reply
            .as_ref()
            .filter(|_| self.cause == Cause::Question)
        {
            let start: String = self.words.chars().take(QUESTION_START_CHARS).collect();
            if let Some(place) = reply.rfind(&start) {
                entry.words = reply[place..].to_owned();
            }
        }
        entry
    }

    fn take_whole(&mut self, whole: &WholeRequest) {
        let kind = whole.request.kind;
        self.why_unanswerable.clone_from(&whole.why_unanswerable);
        let is_diff = whole.terms.as_ref().is_some_and(|terms| terms.is_diff);
        let Some(input) = whole
            .input
            .as_ref()
            .filter(|input| !input.is_empty() && !is_diff)
        else {
            return;
        };
        let abridged = match kind {
            RequestKind::Plan => start_of_plan(input),
            _ => start_and_end(input),
        };
        self.is_abridged = abridged.is_some();
        self.words = abridged.unwrap_or_else(|| input.clone());
        self.lead = match kind {
            RequestKind::Question => String::new(),
            _ => format!("{}:", self.lead.trim_end_matches(':')),
        };
        let terms = whole
            .terms
            .as_ref()
            .filter(|_| kind == RequestKind::Approval && !self.is_abridged);
        let line = terms.map(|terms| {
            let conditions = answer::conditions(terms).into_iter();
            Vec::from_iter(conditions.map(|(name, value)| format!("{name} {value}"))).join(" · ")
        });
        self.conditions =
            line.filter(|line| line.len() <= MOST_CONDITION_BYTES && !line.contains('\n'));
    }

    /// `Allow Bash: git push`
    pub fn text(&self) -> String {
        format!("{} {}", self.lead, self.words).trim().to_owned()
    }

    /// The same with its line breaks marked, since a space would make two commands one.
    pub fn text_on_one_line(&self) -> String {
        self.text().replace('\n', " ⏎ ")
    }

    /// `shop #3 · waiting 2m 14s`
    pub fn place_and_time(&self, now: Millis) -> String {
        let time = match self.cause {
            Cause::Request => words::duration(now - self.since),
            // Its state is older than its silence.
            Cause::Stall => String::new(),
            _ => caption::ago(now - self.since),
        };
        format!("{} · {} {time}", self.place, self.verb)
    }
}

/// `None` if it is short enough to show whole.
fn start_of_plan(plan: &str) -> Option<String> {
    let (end, _) = plan.char_indices().nth(PLAN_CHARS)?;
    Some(plan[..end].replace('\n', " ") + "…")
}

/// `None` if it is short enough to show whole.
fn start_and_end(text: &str) -> Option<String> {
    let lines: Vec<&str> = text.lines().collect();
    let length = text.chars().count();
    if lines.len() <= MOST_LINES && length <= MOST_CHARS {
        return None;
    }
    let first_lines = lines[..lines.len().min(START_LINES)].join("\n");
    let start: String = first_lines.chars().take(START_CHARS).collect();
    let last_line = lines.last().copied().unwrap_or_default();
    let unshown = last_line.chars().count().saturating_sub(END_CHARS);
    let end: String = last_line.chars().skip(unshown).collect();
    let size = match lines.len() {
        ..=MOST_LINES => words::count(length as u64, "character"),
        count => words::count(count as u64, "line"),
    };
    Some(format!("{start}\n… {size} in all …\n{end}"))
}

pub fn can_dismiss(session: &Session) -> bool {
    session.is_unseen
        || session.is_unreachable
        || session.state == State::Error
        || !session.ports_left_open.is_empty()
}

#[cfg(test)]
mod tests {
    use crate::{Exit, Terms};

    use super::*;

    fn request(id: &str, since: Millis) -> Request {
        Request {
            id: id.into(),
            kind: RequestKind::Approval,
            tool: Some("Bash".into()),
            summary: Some("git push …".into()),
            since,
            ..Request::default()
        }
    }

    fn day() -> Board {
        let unseen = |id: &str, state| Session {
            id: id.into(),
            state,
            is_unseen: true,
            ..Session::default()
        };
        let waiting = |id, requests| Session {
            requests,
            is_unseen: false,
            ..unseen(id, State::NeedsYou)
        };
        let sessions = vec![
            Session {
                exit: Some(Exit::Clean),
                ..unseen("exited", State::Ended)
            },
            Session {
                exit: Some(Exit::Crashed),
                ..unseen("crashed", State::Ended)
            },
            unseen("failed", State::Error),
            Session {
                is_unreachable: true,
                ..waiting("silent", vec![request("r0", 0)])
            },
            Session {
                is_asking: true,
                ..unseen("asking", State::Idle)
            },
            waiting("one", vec![request("r1", 1), request("r3", 3)]),
            waiting("other", vec![request("r2", 2)]),
            Session {
                is_delegate: true,
                ..unseen("delegate", State::Idle)
            },
            Session::default(),
        ];
        Board {
            sessions,
            ..Board::default()
        }
    }

    fn keys(entries: &[Entry]) -> Vec<&str> {
        entries.iter().map(|entry| entry.key.as_str()).collect()
    }

    #[test]
    fn each_request_comes_first_and_finished_work_last() {
        assert_eq!(
            keys(&entries(&day())),
            [
                "r1", "r2", "r3", "asking", "silent", "failed", "crashed", "exited"
            ]
        );
    }

    #[test]
    fn a_long_command_shows_its_start_and_its_end_and_says_so() {
        let script: Vec<String> = (1..=40).map(|line| format!("step {line}")).collect();
        assert_eq!(
            start_and_end(&script.join("\n")).unwrap(),
            "step 1\nstep 2\nstep 3\n… 40 lines in all …\nstep 40"
        );
        let one_line = start_and_end(&("é".repeat(2000) + "; rm -rf x")).unwrap();
        assert!(one_line.contains("2010 characters") && one_line.ends_with("; rm -rf x"));
        assert_eq!(start_and_end(&script[..6].join("\n")), None);
    }

    #[test]
    fn only_what_the_list_shows_whole_has_conditions_there() {
        let conditions = |input: &str, is_diff, argument: &str| {
            let terms = Terms {
                folder: Some("/app".into()),
                arguments: vec![("timeout".into(), argument.into())],
                is_diff,
                ..Terms::default()
            };
            let whole = WholeRequest {
                request: request("r1", 1),
                input: Some(input.into()),
                terms: Some(terms),
                ..WholeRequest::default()
            };
            let detail = Detail {
                requests: vec![whole],
                ..Detail::default()
            };
            entries(&day())[0].completed(&detail).conditions
        };
        assert_eq!(conditions("ls", false, "9").unwrap(), "in /app · timeout 9");
        assert_eq!(conditions("+ls", true, "9"), None);
        assert_eq!(conditions(&"ls\n".repeat(7), false, "9"), None);
        assert_eq!(conditions("ls", false, &"9".repeat(240)), None);
    }

    #[test]
    fn a_held_list_keeps_every_place() {
        let all = entries(&day());
        let (before, fresh) = (
            &all[5..],
            vec![all[0].clone(), all[6].clone(), all[7].clone()],
        );
        assert!(is_shifted(before, &fresh));
        let held = held(before, fresh);
        assert_eq!(keys(&held), ["failed", "crashed", "exited", "r1"]);
        assert!(held[0].is_gone && !held[1].is_gone);
    }

    #[test]
    fn an_entry_takes_only_its_own_request_s_whole_command() {
        let whole = WholeRequest {
            request: request("r3", 3),
            input: Some("git push\n  --force".into()),
            ..WholeRequest::default()
        };
        let detail = Detail {
            requests: vec![whole],
            ..Detail::default()
        };
        let all = entries(&day());
        assert_eq!(
            [&all[0], &all[2]].map(|entry| entry.completed(&detail).words),
            ["git push …", "git push\n  --force"]
        );
    }
}
