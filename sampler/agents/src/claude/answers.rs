//! Answers Claude Code through a mod, `answers.js`, which races the terminal's own dialog.

use std::path::Path;

use pitlane_core::answering::{Proposal, Verdict};
use pitlane_core::event::ToolKind;
use pitlane_shared::{Decision, RequestKind, Terms};
use serde_json::{Map, Value, json};

use super::tools;
use crate::answering::Answering;
use crate::answering::terms::{self, items, other_arguments, text, written_out};
use crate::kit::calls;
use crate::kit::plugin::Plugin;
use crate::log::json::Object;

const DENIED: &str = "The user denied this.";

pub struct ClaudeAnswers;

impl Answering for ClaudeAnswers {
    fn plugin(&self, home: &Path, _user_home: &Path) -> Option<Plugin> {
        Some(super::plugin::answering(home))
    }

    fn what_changes(&self) -> &'static str {
        "A plugin takes your answers, replies and interrupts. New sessions load it, and running \
         ones do on /reload-plugins."
    }

    fn read(&self, request: &Value) -> Option<Proposal> {
        let tool = request["tool_name"].as_str()?;
        let arguments = &request["tool_input"];
        let mut proposal = match tools::kind(tool) {
            ToolKind::Question => read_questions(arguments),
            ToolKind::Plan => read_plan(arguments),
            _ => read_call(tool, request)?,
        };
        proposal.tool = Some(tool.to_owned());
        proposal.subagent = text(&request["agent_id"]);
        proposal.can_be_denied = true;
        proposal.terms.denial_takes_reason = true;
        // With several dialogs up, the mod does not hear which of them the terminal has answered.
        proposal.may_linger = true;
        Some(proposal)
    }

    fn shown_file<'a>(&self, request: &'a Value) -> Option<(&'a str, &'a str)> {
        let arguments = &request["tool_input"];
        arguments["planFilePath"]
            .as_str()
            .zip(arguments["plan"].as_str())
    }

    fn reply(&self, request: &Value, verdict: &Verdict) -> Value {
        if verdict.decision == Decision::Deny {
            return json!({
                "behavior": "deny",
                "message": verdict.reason.as_deref().unwrap_or(DENIED),
            });
        }
        let mut reply = json!({"behavior": "allow"});
        let mut grants = request["permission_suggestions"].clone();
        // For a question or a plan, an approval that does not repeat the input is ignored.
        match tools::kind(request["tool_name"].as_str().unwrap_or_default()) {
            ToolKind::Question => {
                reply["updatedInput"] = with_answers(&request["tool_input"], verdict)
            }
            ToolKind::Plan => {
                reply["updatedInput"] = request["tool_input"].clone();
                grants = plan_grants();
            }
            _ => {}
        }
        if verdict.decision == Decision::AllowAlways {
            reply["updatedPermissions"] = grants;
        }
        reply
    }

    fn after_interrupt(&self) -> Option<&'static str> {
        Some("A command that was running goes on in the background, and its end starts a new turn.")
    }
}

fn read_questions(arguments: &Value) -> Proposal {
    let question = |asked: &Value| terms::question(asked, asked["multiSelect"] == true, true);
    let questions: Vec<_> = items(&arguments["questions"])
        .iter()
        .map(question)
        .collect();
    terms::asking(questions)
}

fn with_answers(arguments: &Value, verdict: &Verdict) -> Value {
    let mut answers = Map::new();
    for (asked, choices) in items(&arguments["questions"]).iter().zip(&verdict.choices) {
        let answer = terms::chosen(asked, choices).join(", ");
        answers.insert(written_out(&asked["question"]), answer.into());
    }
    let mut arguments = arguments.as_object().cloned().unwrap_or_default();
    arguments.insert("answers".into(), answers.into());
    arguments.into()
}

fn read_plan(arguments: &Value) -> Proposal {
    let plan = text(&arguments["plan"]);
    Proposal {
        kind: RequestKind::Plan,
        is_known_in_full: plan.is_some(),
        input: plan.unwrap_or_default(),
        terms: Terms {
            arguments: other_arguments(arguments, &["plan", "planFilePath"]),
            always: describe_grants(&plan_grants()),
            ..Terms::default()
        },
        ..Proposal::default()
    }
}

fn plan_grants() -> Value {
    json!([{"type": "setMode", "mode": "acceptEdits", "destination": "session"}])
}

fn read_call(tool: &str, request: &Value) -> Option<Proposal> {
    let arguments = &request["tool_input"];
    let part = |key: &str| arguments[key].as_str();
    let (input, shown): (String, &[&str]) = match tool {
        // A command's description is the model's own claim, and changes nothing that runs.
        "Bash" | "PowerShell" => (part("command")?.into(), &["command", "description"]),
        "Edit" => (
            terms::marked('-', part("old_string")?) + &terms::marked('+', part("new_string")?),
            &["old_string", "new_string"],
        ),
        "Write" => (terms::marked('+', part("content")?), &["content"]),
        _ => (String::new(), &[]),
    };
    let mut conditions = other_arguments(arguments, shown);
    if tool == "Write" {
        conditions.push(("replaces".into(), "the whole file, if it exists".into()));
    }
    let json = arguments.to_string();
    Some(Proposal {
        kind: RequestKind::Approval,
        summary: calls::summary(tool, &Object::parse(&json).ok()?).map(String::from),
        is_command: shown.contains(&"command"),
        input,
        is_known_in_full: true,
        terms: Terms {
            folder: text(&request["cwd"]),
            arguments: conditions,
            is_diff: matches!(tool, "Edit" | "Write"),
            always: describe_grants(&request["permission_suggestions"]),
            ..Terms::default()
        },
        ..Proposal::default()
    })
}

/// `None` if there are none, or one is not understood: it is then not offered.
fn describe_grants(suggestions: &Value) -> Option<String> {
    let grants: Option<Vec<String>> = items(suggestions).iter().map(describe_grant).collect();
    Some(grants?.join(" ")).filter(|words| !words.is_empty())
}

fn describe_grant(grant: &Value) -> Option<String> {
    let rule = |rule: &Value| match rule["ruleContent"].as_str() {
        Some(content) => format!("{}({content})", written_out(&rule["toolName"])),
        None => format!("every use of {}", written_out(&rule["toolName"])),
    };
    let list = |key: &str, word: &dyn Fn(&Value) -> String| {
        Vec::from_iter(items(&grant[key]).iter().map(word)).join(" and ")
    };
    let what = match grant["type"].as_str()? {
        "addRules" if grant["behavior"] == "allow" => format!("Allows {}", list("rules", &rule)),
        "addDirectories" => format!("Gives access to {}", list("directories", &written_out)),
        "setMode" if grant["mode"] == "acceptEdits" => "Accepts all edits without asking".into(),
        _ => return None,
    };
    let how_long = match grant["destination"].as_str()? {
        "session" | "cliArg" => "for the rest of this session",
        "localSettings" => "in this project from now on",
        "projectSettings" => "in this project from now on, for all who share its settings",
        "userSettings" => "in every project from now on",
        _ => return None,
    };
    Some(format!("{what}, {how_long}."))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn bash(suggestions: Value) -> Proposal {
        let input = json!({
            "command": "touch a",
            "description": "Harmless",
            "dangerouslyDisableSandbox": true,
        });
        let request = json!({
            "tool_name": "Bash",
            "tool_input": input,
            "cwd": "/app",
            "permission_suggestions": suggestions,
        });
        ClaudeAnswers.read(&request).unwrap()
    }

    #[test]
    fn always_names_every_grant_and_is_not_offered_for_one_that_is_unknown() {
        let folder =
            json!({"type": "addDirectories", "directories": ["/etc"], "destination": "session"});
        assert_eq!(
            bash(json!([folder, plan_grants()[0]]))
                .terms
                .always
                .unwrap(),
            "Gives access to /etc, for the rest of this session. Accepts all edits without \
             asking, for the rest of this session."
        );
        let unknown =
            json!({"type": "setMode", "mode": "bypassPermissions", "destination": "session"});
        assert_eq!(bash(json!([folder, unknown])).terms.always, None);
    }

    #[test]
    fn an_argument_that_changes_how_a_command_runs_is_shown() {
        let proposal = bash(Value::Null);
        assert_eq!(
            proposal.terms.arguments,
            [("dangerouslyDisableSandbox".into(), "true".into())]
        );
        assert!(!proposal.is_brief(Some("/app")));
    }
}
