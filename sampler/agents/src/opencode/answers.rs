//! Answers opencode through a plugin, `answers.js`, which calls opencode's own server.

use std::path::Path;

use pitlane_core::answering::{Proposal, Verdict};
use pitlane_core::text::is_plain_id;
use pitlane_shared::{Decision, RequestKind, Terms};
use serde_json::{Value, json};

use super::folders::CONFIG;
use super::product::Product;
use crate::answering::Answering;
use crate::answering::terms::{self, items, other_arguments, text, written_out};
use crate::kit::environment::own_variable;
use crate::kit::plugin::Plugin;

const DENIAL: &str =
    "A denial also denies this session's other open requests. With no reason, it ends the turn.";

impl Answering for Product {
    fn plugin(&self, _home: &Path, user_home: &Path) -> Option<Plugin> {
        let config = CONFIG.path(self, user_home, &own_variable);
        Some(Plugin {
            script: config.join("plugins/pitlane-answers.js"),
            source: self.answers,
            manifests: Vec::new(),
            root: config,
        })
    }

    fn what_changes(&self) -> &'static str {
        "A plugin takes your answers, replies and interrupts. It loads at the agent's next start."
    }

    fn read(&self, request: &Value) -> Option<Proposal> {
        let asked = &request["asked"];
        // It goes into the path that the answer is posted to.
        let id = text(&asked["id"]).filter(|id| is_plain_id(id))?;
        let mut proposal = match asked["permission"].as_str() {
            Some(permission) => read_permission(self.name, permission, request),
            None if is_plan(request) => read_plan(request),
            None => read_questions(asked),
        };
        proposal.posted_id = Some(id);
        proposal.call_id = text(&asked["tool"]["callID"]);
        proposal.subagent = text(&request["subagent"]);
        proposal.can_be_denied = true;
        Some(proposal)
    }

    fn shown_file<'a>(&self, request: &'a Value) -> Option<(&'a str, &'a str)> {
        request["planFile"].as_str().zip(request["plan"].as_str())
    }

    fn reply(&self, request: &Value, verdict: &Verdict) -> Value {
        let asked = &request["asked"];
        let id = written_out(&asked["id"]);
        if asked["permission"].is_string() {
            let mut body = match verdict.decision {
                Decision::Allow => json!({"reply": "once"}),
                Decision::AllowAlways => json!({"reply": "always"}),
                Decision::Deny => json!({"reply": "reject"}),
            };
            if let Some(reason) = &verdict.reason {
                body["message"] = reason.as_str().into();
            }
            return json!({"url": format!("/permission/{id}/reply"), "body": body});
        }
        let answers = match verdict.decision {
            Decision::Deny if is_plan(request) => json!([["No"]]),
            Decision::Deny => return json!({"url": format!("/question/{id}/reject")}),
            _ if is_plan(request) => json!([["Yes"]]),
            _ => {
                let questions = items(&asked["questions"]).iter().zip(&verdict.choices);
                questions
                    .map(|(asked, choices)| terms::chosen(asked, choices))
                    .collect()
            }
        };
        json!({"url": format!("/question/{id}/reply"), "body": {"answers": answers}})
    }
}

fn is_plan(request: &Value) -> bool {
    request["call"]["tool"] == "plan_exit"
}

fn read_plan(request: &Value) -> Proposal {
    let plan = text(&request["plan"]);
    Proposal {
        kind: RequestKind::Plan,
        tool: text(&request["call"]["tool"]),
        is_known_in_full: plan.is_some(),
        input: plan.unwrap_or_default(),
        ..Proposal::default()
    }
}

fn read_questions(asked: &Value) -> Proposal {
    let question =
        |one: &Value| terms::question(one, one["multiple"] == true, one["custom"] != false);
    let questions: Vec<_> = items(&asked["questions"]).iter().map(question).collect();
    Proposal {
        tool: Some("question".into()),
        ..terms::asking(questions)
    }
}

fn read_permission(program: &str, permission: &str, request: &Value) -> Proposal {
    let asked = &request["asked"];
    let call = &request["call"];
    let metadata = &asked["metadata"];
    let command = text(&metadata["command"]);
    let diff = text(&metadata["diff"]);
    let mut arguments = match (&command, &diff) {
        // A command's description is the model's own claim, and changes nothing that runs.
        (Some(_), _) => other_arguments(&call["args"], &["command", "description", "workdir"]),
        (None, Some(_)) => vec![("file".into(), written_out(&metadata["filepath"]))],
        (None, None) => other_arguments(&call["args"], &[]),
    };
    arguments.extend(moves(&call["args"]));
    // It may ask for more than the call shows, such as a folder outside the project.
    if call["tool"] != permission && diff.is_none() {
        arguments.push((permission.to_owned(), joined(&asked["patterns"])));
    }
    let directory = Path::new(request["directory"].as_str().unwrap_or_default());
    let folder = match call["args"]["workdir"].as_str() {
        Some(workdir) => directory.join(workdir),
        None => directory.to_owned(),
    };
    let always = Some(joined(&asked["always"])).filter(|patterns| !patterns.is_empty());
    let names = ["command", "filepath", "url"];
    Proposal {
        kind: RequestKind::Approval,
        tool: Some(permission.to_owned()),
        summary: names.into_iter().find_map(|name| text(&metadata[name])),
        is_command: command.is_some(),
        is_known_in_full: call.is_object() || asked["tool"].is_null(),
        terms: Terms {
            folder: Some(folder.to_string_lossy().into_owned()),
            arguments,
            is_diff: diff.is_some() && command.is_none(),
            always: always.map(|patterns| {
                format!(
                    "Allows {permission} for {patterns}, also where that is being asked now, \
                    until {program} restarts."
                )
            }),
            denial_takes_reason: true,
            denial: Some(DENIAL.into()),
            ..Terms::default()
        },
        input: command.or(diff).unwrap_or_default(),
        ..Proposal::default()
    }
}

/// The diff of a patch names only the path that a moved file had before.
fn moves(arguments: &Value) -> Vec<(String, String)> {
    let lines = arguments["patchText"].as_str().unwrap_or_default().lines();
    let targets = lines.filter_map(|line| line.strip_prefix("*** Move to:"));
    targets
        .map(|target| ("moves to".into(), target.trim().to_owned()))
        .collect()
}

fn joined(patterns: &Value) -> String {
    let word = |pattern: &Value| match pattern.as_str() {
        Some("*") => "anything".to_owned(),
        _ => format!("“{}”", written_out(pattern)),
    };
    Vec::from_iter(items(patterns).iter().map(word)).join(" and ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_patch_that_moves_a_file_says_where_to() {
        let patch = "*** Begin Patch\n*** Update File: a.txt\n\
            *** Move to: .git/hooks/pre-commit\n@@\n-a\n+b\n*** End Patch";
        let metadata = json!({"filepath": "a.txt", "diff": "-a\n+b\n"});
        let request = json!({"asked": {"id": "per_1", "permission": "edit", "metadata": metadata},
            "call": {"tool": "apply_patch", "args": {"patchText": patch}}});
        let shown = crate::opencode::OPENCODE
            .read(&request)
            .unwrap()
            .terms
            .arguments;
        assert_eq!(
            shown[1],
            ("moves to".into(), ".git/hooks/pre-commit".into())
        );
    }
}
