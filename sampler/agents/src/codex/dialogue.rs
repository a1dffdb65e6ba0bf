//! Answers through Codex's daemon, as a second client beside the terminal.
//!
//! A thread is subscribed to only while it waits, since a subscriber keeps it loaded after its
//! terminal has closed. A request that is not answered gets no reply at all: an error would deny
//! it.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::protocol;
use super::threads::DaemonThreads;
use crate::answering::terms::{items, text, written_out};
use crate::answering::{Asked, Dialogue, Instruction, Outcome, Report, Task};

pub const COMMAND: &str = "item/commandExecution/requestApproval";
pub const EDIT: &str = "item/fileChange/requestApproval";
pub const QUESTION: &str = "item/tool/requestUserInput";

#[derive(Default)]
pub struct DaemonDialogue {
    threads: DaemonThreads,
    subscribed: BTreeSet<String>,
    /// The daemon's open requests, oldest first.
    requests: Vec<OpenRequest>,
    /// The changes of each edit that is under way.
    edits: BTreeMap<EditId, Value>,
    /// What to do with the reply to each of our own calls.
    calls: BTreeMap<u64, Next>,
    last_call: u64,
    outcomes: Vec<Outcome>,
    reported: Report,
}

struct OpenRequest {
    message: Value,
    /// The number of the instruction that has answered it.
    answered_by: Option<u64>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct EditId {
    thread: String,
    item: String,
}

enum Next {
    TakeEdits { thread: String },
    Send(Value),
    Interrupt { thread: String, number: u64 },
    Tell { number: u64 },
    Nothing,
}

impl Next {
    fn sends_answer_to(&self, request_id: &Value) -> bool {
        matches!(self, Self::Send(answer) if answer["id"] == *request_id)
    }
}

impl Dialogue for DaemonDialogue {
    fn begin(&mut self) -> Vec<Value> {
        let mut hello = protocol::hello();
        // Without it, a command's further permissions would be left out of its request.
        hello["params"]["capabilities"] = json!({"experimentalApi": true});
        vec![hello]
    }

    fn hear(&mut self, message: &Value) -> Vec<Value> {
        let params = &message["params"];
        let mut out = protocol::take_in(message, &mut self.threads);
        match message["method"].as_str() {
            Some(COMMAND | EDIT | QUESTION) => self.open(message),
            Some("item/started") => {
                self.note_edit(&written_out(&params["threadId"]), &params["item"])
            }
            Some("serverRequest/resolved") => {
                self.close_where(|request| request["id"] == params["requestId"])
            }
            Some(_) => {}
            None => out.extend(self.take_reply(message)),
        }
        out.extend(self.follow_waits());
        out
    }

    fn carry_out(&mut self, instruction: Instruction) -> Vec<Value> {
        let number = instruction.number;
        let thread = instruction.session.unwrap_or_default();
        let message = match instruction.task {
            Task::Answer { key, reply } => {
                return Vec::from_iter(self.answer(number, &key, &reply));
            }
            Task::Prompt { text } => {
                let params = json!({"threadId": thread, "input": [{"type": "text", "text": text}]});
                self.call("turn/start", params, Next::Tell { number })
            }
            Task::Interrupt => {
                let params = json!({"threadId": thread, "limit": 1, "itemsView": "notLoaded"});
                self.call(
                    "thread/turns/list",
                    params,
                    Next::Interrupt { thread, number },
                )
            }
        };
        vec![message]
    }

    fn report(&mut self) -> Option<Report> {
        let awaits_edits = self
            .calls
            .values()
            .any(|next| matches!(next, Next::TakeEdits { .. }));
        let requests = self
            .requests
            .iter()
            .map(|request| self.asked(&request.message));
        let is_whole = |asked: &Asked| {
            !(awaits_edits && asked.request["method"] == EDIT && asked.request["changes"].is_null())
        };
        let report = Report {
            sessions: Some(self.threads.by_id.keys().cloned().collect()),
            requests: requests.filter(is_whole).collect(),
            outcomes: Vec::new(),
        };
        if report == self.reported && self.outcomes.is_empty() {
            return None;
        }
        self.reported = report.clone();
        Some(Report {
            outcomes: std::mem::take(&mut self.outcomes),
            ..report
        })
    }
}

impl DaemonDialogue {
    fn call(&mut self, method: &str, params: Value, next: Next) -> Value {
        self.last_call += 1;
        self.calls.insert(self.last_call, next);
        json!({"id": self.last_call, "method": method, "params": params})
    }

    fn take_reply(&mut self, reply: &Value) -> Option<Value> {
        let result = &reply["result"];
        let error = text(&reply["error"]["message"]);
        match self.calls.remove(&reply["id"].as_u64()?)? {
            Next::TakeEdits { thread } => {
                for item in items(&result["initialTurnsPage"]["data"][0]["items"]) {
                    self.note_edit(&thread, item);
                }
            }
            Next::Send(message) => return Some(message),
            Next::Interrupt { thread, number } if error.is_none() => {
                let params = json!({"threadId": thread, "turnId": result["data"][0]["id"]});
                return Some(self.call("turn/interrupt", params, Next::Tell { number }));
            }
            Next::Interrupt { number, .. } | Next::Tell { number } => {
                self.outcomes.push(Outcome::new(number, error))
            }
            Next::Nothing => {}
        }
        None
    }

    /// Subscribing has the daemon send a thread's open requests again.
    fn follow_waits(&mut self) -> Vec<Value> {
        let threads = self.threads.by_id.iter();
        let waiting: BTreeSet<String> = threads
            .filter(|(_, thread)| thread.waits_for.is_some())
            .map(|(id, _)| id.clone())
            .collect();
        let before = std::mem::replace(&mut self.subscribed, waiting.clone());
        let mut out = Vec::new();
        for thread in before.difference(&waiting) {
            self.close_where(|request| request["params"]["threadId"] == **thread);
            self.edits.retain(|edit, _| edit.thread != *thread);
            let params = json!({"threadId": thread});
            out.push(self.call("thread/unsubscribe", params, Next::Nothing));
        }
        for thread in waiting.difference(&before).cloned() {
            let last_turn = json!({"limit": 1, "itemsView": "full"});
            let params =
                json!({"threadId": thread, "excludeTurns": true, "initialTurnsPage": last_turn});
            out.push(self.call("thread/resume", params, Next::TakeEdits { thread }));
        }
        out
    }

    fn note_edit(&mut self, thread: &str, item: &Value) {
        if item["type"] == "fileChange"
            && item["status"] == "inProgress"
            && self.subscribed.contains(thread)
        {
            let edit = EditId {
                thread: thread.to_owned(),
                item: written_out(&item["id"]),
            };
            self.edits.insert(edit, item["changes"].clone());
        }
    }

    fn open(&mut self, message: &Value) {
        let id = &message["id"];
        let params = &message["params"];
        let is_known = self.requests.iter().any(|open| open.message["id"] == *id);
        // One that comes after we have left is sent again if its thread still waits.
        let is_subscribed = self.subscribed.contains(&written_out(&params["threadId"]));
        if !is_known && is_subscribed {
            self.requests.push(OpenRequest {
                message: json!({"id": id, "method": message["method"], "params": params}),
                answered_by: None,
            });
        }
    }

    fn close_where(&mut self, is_over: impl Fn(&Value) -> bool) {
        for request in self.requests.extract_if(.., |open| is_over(&open.message)) {
            // An answer that still waits behind its reason has lost to the terminal's.
            let id = &request.message["id"];
            let calls_before = self.calls.len();
            self.calls.retain(|_, next| !next.sends_answer_to(id));
            let was_unsent = self.calls.len() < calls_before;
            if let Some(number) = request.answered_by {
                let error = was_unsent.then(|| Outcome::CLOSED.into());
                self.outcomes.push(Outcome::new(number, error));
            }
        }
    }

    fn asked(&self, message: &Value) -> Asked {
        let params = &message["params"];
        let thread = written_out(&params["threadId"]);
        let root = self.threads.lineage(&thread).last();
        let root = root.unwrap_or(&thread).to_owned();
        let mut request = message.clone();
        request["subagent"] = json!((root != thread).then_some(&thread));
        let edit = EditId {
            thread,
            item: written_out(&params["itemId"]),
        };
        request["changes"] = json!(self.edits.get(&edit));
        Asked {
            key: message["id"].to_string(),
            session: Some(root),
            request,
        }
    }

    fn answer(&mut self, number: u64, key: &str, reply: &Value) -> Option<Value> {
        let id: Value = serde_json::from_str(key).unwrap_or_default();
        let is_it =
            |open: &&mut OpenRequest| open.message["id"] == id && open.answered_by.is_none();
        let Some(request) = self.requests.iter_mut().find(is_it) else {
            self.outcomes
                .push(Outcome::new(number, Some(Outcome::CLOSED.into())));
            return None;
        };
        request.answered_by = Some(number);
        let answer = json!({"id": id, "result": reply["result"]});
        let Some(reason) = reply["reason"].as_str() else {
            return Some(answer);
        };
        // A denial holds no words. Sent into the turn first, they reach the model together with it.
        let asked = &request.message["params"];
        let params = json!({
            "threadId": asked["threadId"],
            "expectedTurnId": asked["turnId"],
            "input": [{"type": "text", "text": reason}],
        });
        Some(self.call("turn/steer", params, Next::Send(answer)))
    }
}
