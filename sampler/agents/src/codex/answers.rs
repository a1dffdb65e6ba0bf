//! Reads the requests that Codex's daemon sends to its clients, and words the replies.

use std::path::{Path, PathBuf};

use pitlane_core::answering::{Proposal, Verdict};
use pitlane_core::text::last_part;
use pitlane_shared::{Decision, RequestKind, Terms};
use serde_json::{Map, Value, json};

use super::daemon::SOCKET;
use super::dialogue::{COMMAND, DaemonDialogue, EDIT, QUESTION};
use crate::answering::terms::{self, items, other_arguments, text, written_out};
use crate::answering::{Answering, Dialogue};

/// The fields of a request that change nothing in what is allowed, or that are shown in another
/// form.
const ROUTINE_FIELDS: &[&str] = &[
    "approvalId",
    "availableDecisions",
    "command",
    "commandActions",
    "cwd",
    "itemId",
    "kind",
    "proposedExecpolicyAmendment",
    "proposedNetworkPolicyAmendments",
    "startedAtMs",
    "threadId",
    "turnId",
];

pub struct CodexAnswers;

impl Answering for CodexAnswers {
    fn daemon(&self, home: &Path) -> Option<(PathBuf, Box<dyn Dialogue>)> {
        Some((home.join(SOCKET), Box::<DaemonDialogue>::default()))
    }

    fn what_changes(&self) -> &'static str {
        "The sampler connects to Codex's daemon to pass on your answers, replies and interrupts. \
         The daemon then adds \"pitlane\" to the User-Agent of your model requests."
    }

    fn after_interrupt(&self) -> Option<&'static str> {
        Some("A command that was running goes on.")
    }

    fn read(&self, request: &Value) -> Option<Proposal> {
        let params = &request["params"];
        let mut proposal = match request["method"].as_str()? {
            COMMAND => read_command(params)?,
            EDIT => read_edit(params, &request["changes"]),
            QUESTION => read_questions(params)?,
            _ => return None,
        };
        proposal.call_id = text(&params["itemId"]);
        proposal.subagent = text(&request["subagent"]);
        Some(proposal)
    }

    fn reply(&self, request: &Value, verdict: &Verdict) -> Value {
        let params = &request["params"];
        if request["method"] == QUESTION {
            let mut answers = Map::new();
            for (asked, choices) in items(&params["questions"]).iter().zip(&verdict.choices) {
                answers.insert(
                    written_out(&asked["id"]),
                    json!({"answers": terms::chosen(asked, choices)}),
                );
            }
            return json!({"result": {"answers": answers}});
        }
        let decision = match verdict.decision {
            Decision::Allow => json!("accept"),
            Decision::AllowAlways => lasting_decision(params)
                .map_or(json!("acceptForSession"), |lasting| {
                    lasting.decision.clone()
                }),
            Decision::Deny => json!("decline"),
        };
        json!({"result": {"decision": decision}, "reason": verdict.reason})
    }
}

fn read_command(params: &Value) -> Option<Proposal> {
    // Input for a running command, and a command that only a person may approve, are other matters.
    let is_plain = params["kind"].is_null() || params["kind"] == "command";
    let command = script_in(params["command"].as_str().filter(|_| is_plain)?);
    let offered = items(&params["availableDecisions"]);
    Some(Proposal {
        tool: Some("Bash".into()),
        summary: Some(command.clone()),
        is_command: true,
        input: command,
        is_known_in_full: offered.is_empty() || offered.contains(&json!("accept")),
        ..approval(
            params,
            lasting_decision(params).map(|lasting| lasting.grant),
        )
    })
}

fn approval(params: &Value, always: Option<String>) -> Proposal {
    let mut arguments = other_arguments(params, ROUTINE_FIELDS);
    arguments.retain(|(name, value)| !(name == "environmentId" && value == "local"));
    Proposal {
        kind: RequestKind::Approval,
        can_be_denied: true,
        terms: Terms {
            folder: text(&params["cwd"]),
            arguments,
            always,
            denial_takes_reason: true,
            ..Terms::default()
        },
        ..Proposal::default()
    }
}

/// What a shell of the system's is told to run. Any other command stays whole.
fn script_in(command: &str) -> String {
    let is_usual_shell = |shell: &str| {
        let name = last_part(shell);
        let folder = shell.strip_suffix(name).unwrap_or_default();
        ["/bin/", "/usr/bin/"].contains(&folder) && ["bash", "sh", "zsh"].contains(&name)
    };
    match shlex::split(command).as_deref() {
        Some([shell, flag, script]) if is_usual_shell(shell) && (flag == "-lc" || flag == "-c") => {
            script.clone()
        }
        _ => command.to_owned(),
    }
}

/// One of the daemon's own decisions that outlasts the command in hand.
struct LastingDecision<'a> {
    decision: &'a Value,
    /// What it grants, in words for the user.
    grant: String,
}

fn lasting_decision(params: &Value) -> Option<LastingDecision<'_>> {
    items(&params["availableDecisions"])
        .iter()
        .find_map(|decision| {
            let grant = describe_grant(decision)?;
            Some(LastingDecision { decision, grant })
        })
}

fn describe_grant(decision: &Value) -> Option<String> {
    if decision == "acceptForSession" {
        return Some("Allows this again, for the rest of this session.".into());
    }
    let words = decision["acceptWithExecpolicyAmendment"]["execpolicy_amendment"].as_array()?;
    let start = shlex::try_join(words.iter().filter_map(Value::as_str)).ok()?;
    Some(format!(
        "Allows every command that starts with “{start}”, outside the sandbox and in every \
         project, from now on."
    ))
}

fn read_edit(params: &Value, changes: &Value) -> Proposal {
    let changes = items(changes);
    let files = changes.iter().map(|change| written_out(&change["path"]));
    let always = "Allows edits to these files, for the rest of this session.";
    let mut proposal = Proposal {
        tool: Some("apply_patch".into()),
        summary: Some(Vec::from_iter(files).join(", ")).filter(|files| !files.is_empty()),
        input: changes.iter().map(diff_of).collect(),
        is_known_in_full: !changes.is_empty(),
        ..approval(params, params["grantRoot"].is_null().then(|| always.into()))
    };
    proposal.terms.is_diff = true;
    proposal
}

/// For a file that is added or deleted, the daemon gives its text in place of a diff.
fn diff_of(change: &Value) -> String {
    let path = written_out(&change["path"]);
    let diff = written_out(&change["diff"]);
    let kind = &change["kind"];
    match (kind["type"].as_str(), kind["move_path"].as_str()) {
        (Some("add"), _) => format!("Add {path}\n{}", terms::marked('+', &diff)),
        (Some("delete"), _) => format!("Delete {path}\n{}", terms::marked('-', &diff)),
        (_, Some(target)) => format!("Move {path} to {target}\n{}\n", diff.trim_end()),
        _ => format!("Change {path}\n{}\n", diff.trim_end()),
    }
}

fn read_questions(params: &Value) -> Option<Proposal> {
    let asked = items(&params["questions"]);
    if params["isBlocking"] == false || asked.iter().any(|question| question["isSecret"] == true) {
        return None;
    }
    let question = |one: &Value| {
        let takes_own_words = one["isOther"] == true || items(&one["options"]).is_empty();
        terms::question(one, false, takes_own_words)
    };
    let questions: Vec<_> = asked.iter().map(question).collect();
    Some(Proposal {
        tool: Some("request_user_input".into()),
        ..terms::asking(questions)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_shell_of_the_system_s_is_left_out_of_a_command() {
        assert_eq!(script_in("/bin/bash -lc 'make test'"), "make test");
        for whole in [
            "./bash -lc 'make test'",
            "/bin/bash -lc make test",
            "/tmp/bin/sh -c ls",
        ] {
            assert_eq!(script_in(whole), whole);
        }
    }

    #[test]
    fn further_permissions_are_shown_and_an_edit_with_no_diff_cannot_be_allowed() {
        let params = json!({"command": "curl a", "additionalPermissions": {"network": true}});
        let command = CodexAnswers
            .read(&json!({"method": COMMAND, "params": params}))
            .unwrap();
        assert_eq!(
            command.terms.arguments,
            [("additionalPermissions".into(), r#"{"network":true}"#.into())]
        );
        let edit = CodexAnswers
            .read(&json!({"method": EDIT, "params": {}}))
            .unwrap();
        assert_eq!(Vec::from_iter(edit.decisions()), [Decision::Deny]);
    }
}
