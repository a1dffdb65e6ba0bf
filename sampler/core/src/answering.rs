//! The vocabulary of answering: what an agent offers to take, and what it is then told.
//!
//! A *line* is the way to one agent's process, through its plugin or its daemon. It is the only
//! source of what is shown of a request that can be answered.

use std::sync::Arc;

use pitlane_shared::{Answer, Decision, Question, RequestKind, Terms};

use crate::session::Sighting;
use crate::text::{one_line, reveal};

/// A request with more than this to read can be denied, and not allowed.
pub const MAX_SHOWN_BYTES: usize = 256 << 10;
/// The most that a prompt, a reason or an answer can hold.
pub const MAX_TEXT_BYTES: usize = 64 << 10;
/// A longer command may be cut off by a desktop's notification.
const MAX_BRIEF_CHARS: usize = 80;

pub type LineId = u64;

#[derive(Clone, Debug, PartialEq)]
pub struct Line {
    pub agent: &'static str,
    /// The process at its other end, as the OS names it.
    pub pid: u32,
    /// Those that it can prompt. `None` stands for the one session of its process.
    pub sessions: Option<Vec<String>>,
    pub offers: Vec<Arc<Offer>>,
}

/// A request that a line will take a decision on.
#[derive(Clone, Debug, PartialEq)]
pub struct Offer {
    pub line: LineId,
    /// A hash of all that the agent said of it. It ends the request's id.
    pub stamp: String,
    /// `None` stands for the session that the process shows.
    pub session: Option<String>,
    pub proposal: Proposal,
}

/// One request, in no agent's dialect.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Proposal {
    pub kind: RequestKind,
    pub tool: Option<String>,
    /// These four are as hooks and logs would give them, so that it is known for the same request.
    pub summary: Option<String>,
    pub subagent: Option<String>,
    pub call_id: Option<String>,
    pub posted_id: Option<String>,
    pub is_command: bool,
    /// The command, diff, plan or questions.
    pub input: String,
    pub terms: Terms,
    /// Whether all that an approval would allow is in the input and the terms.
    pub is_known_in_full: bool,
    pub can_be_denied: bool,
    /// The agent may go on offering it after it has been answered in the terminal.
    pub may_linger: bool,
}

/// An answer that has been checked against its request.
#[derive(Clone, Debug, PartialEq)]
pub struct Verdict {
    pub decision: Decision,
    pub reason: Option<String>,
    /// For each question, in order.
    pub choices: Vec<Vec<Choice>>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Choice {
    /// The place of an option among its question's.
    Listed(usize),
    Typed(String),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Order {
    Answer { stamp: String, verdict: Verdict },
    Prompt(String),
    Interrupt,
}

/// An order, and where it must go.
#[derive(Clone, Debug, PartialEq)]
pub struct Dispatch {
    pub line: LineId,
    pub session_id: Option<String>,
    pub order: Order,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Refused {
    NoSuchSession,
    Closed,
    /// The order is well made, and cannot be carried out as things stand.
    Cannot(String),
    Malformed(String),
}

impl Line {
    fn is_to(&self, session: &Sighting) -> bool {
        let pid = session.certain_process().map(|process| process.id.pid);
        self.agent == session.agent.id && pid == Some(self.pid)
    }

    pub fn can_prompt(&self, session: &Sighting) -> bool {
        let has_it = match (&self.sessions, &session.session_id) {
            (Some(sessions), Some(id)) => sessions.contains(id),
            (Some(_), None) => false,
            (None, _) => !session.is_process_shared,
        };
        self.is_to(session) && has_it
    }

    pub fn offers_of(&self, session: &Sighting) -> impl Iterator<Item = &Arc<Offer>> {
        let is_to_it = self.is_to(session);
        self.offers.iter().filter(move |offer| {
            let is_its_own = match &offer.session {
                Some(_) => offer.session == session.session_id,
                None => !session.is_process_shared,
            };
            is_to_it && is_its_own
        })
    }
}

impl Proposal {
    /// Makes all that is in it visible. It is done once, as it comes in.
    pub fn revealed(mut self) -> Self {
        self.summary = self.summary.as_deref().map(one_line);
        self.tool = self.tool.map(|tool| one_line(&reveal(&tool)));
        let mut bytes = 0;
        for text in self.texts_mut() {
            *text = reveal(text);
            bytes += text.len();
        }
        if bytes > MAX_SHOWN_BYTES {
            self.is_known_in_full = false;
            self.input = crate::text::whole(&self.input);
            self.terms = Terms {
                denial_takes_reason: self.terms.denial_takes_reason,
                ..Terms::default()
            };
        }
        self
    }

    fn texts_mut(&mut self) -> Vec<&mut String> {
        let terms = &mut self.terms;
        let mut texts = vec![&mut self.input];
        texts.extend(&mut terms.folder);
        texts.extend(&mut terms.always);
        for (name, value) in &mut terms.arguments {
            texts.extend([name, value]);
        }
        for question in &mut terms.questions {
            texts.push(&mut question.text);
            for option in &mut question.options {
                texts.extend([&mut option.label, &mut option.description]);
            }
        }
        texts
    }

    pub fn decisions(&self) -> impl Iterator<Item = Decision> {
        Decision::ALL.into_iter().filter(|decision| match decision {
            Decision::Allow => self.is_known_in_full,
            Decision::AllowAlways => self.is_known_in_full && self.terms.always.is_some(),
            Decision::Deny => self.can_be_denied,
        })
    }

    /// Whether it is one short command, to be run in `cwd`, and nothing more.
    pub fn is_brief(&self, cwd: Option<&str>) -> bool {
        let is_plain = |letter: char| letter == ' ' || letter.is_ascii_graphic();
        self.is_command
            && self.is_known_in_full
            && self.summary.as_ref() == Some(&self.input)
            && self.input.len() <= MAX_BRIEF_CHARS
            && self.input.chars().all(is_plain)
            && self.terms.arguments.is_empty()
            && cwd.is_some()
            && self.terms.folder.as_deref() == cwd
    }

    /// The decision must be one of those on offer.
    pub fn verdict(&self, answer: &Answer) -> Result<Verdict, Refused> {
        let reason = answer.message.as_deref().map(str::trim);
        let reason = reason.filter(|reason| !reason.is_empty());
        let is_denial = answer.decision == Decision::Deny;
        if reason.is_some() && !(is_denial && self.terms.denial_takes_reason) {
            return Err(malformed("this decision takes no message"));
        }
        let questions = if is_denial {
            &[][..]
        } else {
            &self.terms.questions
        };
        let is_asked = |text: &String| questions.iter().any(|question| question.text == *text);
        let mut answered = answer.answers.iter().flat_map(|answers| answers.keys());
        if let Some(stray) = answered.find(|text| !is_asked(text)) {
            return Err(malformed(&format!("\"{}\" is not asked", one_line(stray))));
        }
        let choices = questions.iter().map(|question| choices(question, answer));
        Ok(Verdict {
            decision: answer.decision,
            reason: reason.map(checked_text).transpose()?,
            choices: choices.collect::<Result<_, _>>()?,
        })
    }
}

fn choices(question: &Question, answer: &Answer) -> Result<Vec<Choice>, Refused> {
    let wrong = |fault: &str| malformed(&format!("\"{}\" {fault}", one_line(&question.text)));
    let picked = answer
        .answers
        .as_ref()
        .and_then(|all| all.get(&question.text));
    let texts = picked.map_or(&[][..], |picked| picked.texts());
    if texts.is_empty() {
        return Err(wrong("has no answer"));
    }
    let most = if question.takes_several {
        question.options.len() + 1
    } else {
        1
    };
    if texts.len() > most {
        return Err(wrong("has too many answers"));
    }
    let choice = |text: &String| {
        let mut options = question.options.iter();
        match options.position(|option| option.label == *text) {
            Some(place) => Ok(Choice::Listed(place)),
            None if question.takes_own_words => checked_text(text).map(Choice::Typed),
            None => Err(wrong("takes only its own options")),
        }
    };
    texts.iter().map(choice).collect()
}

/// A user's words on their way to an agent, which shows them in its terminal.
pub fn checked_text(text: &str) -> Result<String, Refused> {
    let text = text.trim().replace("\r\n", "\n");
    let is_obeyed = |letter: char| letter.is_control() && letter != '\n' && letter != '\t';
    if text.is_empty() {
        Err(malformed("the text is empty"))
    } else if text.len() > MAX_TEXT_BYTES {
        Err(malformed(
            "the text is longer than 64 KiB, which is the limit",
        ))
    } else if text.contains(is_obeyed) {
        Err(malformed("the text holds a control character"))
    } else {
        Ok(text)
    }
}

fn malformed(why: &str) -> Refused {
    Refused::Malformed(why.into())
}
