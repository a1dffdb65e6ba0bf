//! Has a stand-in for each agent write what the real one did in a recorded case, at speed.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use pitlane_tests::lab::{Lab, append};
use pitlane_tests::now_ms;
use serde_json::Value;

use super::Soak;

/// Each case with its agent's program. Claude Code does the rest of the soak.
const CASES: [(&str, &str); 9] = [
    ("codex-subagent", "codex"),
    ("gemini-subagent", "gemini"),
    ("pi-compact", "pi"),
    ("opencode-subagent", "opencode"),
    ("copilot-subagent", "copilot"),
    ("qwen-subagent", "qwen"),
    ("kilo-subagent", "kilo"),
    ("cline-subagent", "cline"),
    ("vibe-subagent", "vibe-app-server"),
];
const TABLES: &str = "
    CREATE TABLE IF NOT EXISTS session (id PRIMARY KEY, parent_id, directory, title, version, time_created, time_updated);
    CREATE TABLE IF NOT EXISTS message (id PRIMARY KEY, session_id, time_created, data);
    CREATE TABLE IF NOT EXISTS part (id PRIMARY KEY, message_id, data);";

pub fn play_each_agent(soak: &mut Soak) {
    let Soak { lab, sampler, .. } = soak;
    for (case, program) in CASES {
        let (agent, _) = case.split_once('-').unwrap();
        let process = lab.agent(program, "project");
        let is_its = |session: &pitlane_shared::Session| {
            session.pid == Some(process.pid()) && session.agent_id == agent
        };
        sampler.wait_for_session(case, is_its);
        let mut written = BTreeSet::new();
        for mut step in steps_of(case, process.pid(), lab) {
            written.extend(change_file(&step, agent, lab));
            if let Some(body) = step.pointer_mut("/post/1") {
                (body["agent"], body["pid"]) = (agent.into(), process.pid().into());
                sampler.hook(body.take());
            }
            std::thread::sleep(Duration::from_millis(5));
        }
        sampler.wait_for_session(&format!("the context in {case}"), |session| {
            session.agent_id == agent && session.context_tokens.is_some() && session.exit.is_none()
        });
        let pid = process.pid();
        drop(process);
        sampler.wait_for_board("its end", |board| {
            board
                .sessions
                .iter()
                .all(|session| session.pid != Some(pid) || session.exit.is_some())
        });
        for file in written.into_iter().filter(|file| file.exists()) {
            fs::remove_file(file).unwrap();
        }
    }
}

/// With the stand-in's PID, folder and time in place of the recorded ones.
fn steps_of(case: &str, pid: u32, lab: &Lab) -> Vec<Value> {
    let file = Path::new("sampler/agents/tests/recorded/cases").join(format!("{case}.jsonl"));
    let text = fs::read_to_string(file).unwrap();
    let project = lab.path("project").display().to_string();
    let text = text
        .replace("~/", &format!("{}/", lab.home.display()))
        .replace("/work/project", &project);
    let text = text.replace(
        "-work-project",
        &project.replace(|sign: char| !sign.is_ascii_alphanumeric(), "-"),
    );
    let text = with_number_after(
        &["\"pid\":", "pid\\\":", "process_id\\\":", "inuse."],
        &text,
        pid,
    );
    let is_before_an_exit = |step: &Value| step["post"][1]["hook_event_name"] != "SessionEnd";
    let mut steps: Vec<Value> = text
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .take_while(is_before_an_exit)
        .collect();
    for record in steps
        .iter_mut()
        .filter_map(|step| step.pointer_mut("/append/1/time"))
    {
        *record = now_ms().into();
    }
    steps
}

fn with_number_after(marks: &[&str], text: &str, number: u32) -> String {
    marks.iter().fold(text.to_owned(), |text, mark| {
        let mut parts = text.split(mark);
        let start = parts.next().unwrap().to_owned();
        parts.fold(start, |done, part| {
            format!(
                "{done}{mark}{number}{}",
                part.trim_start_matches(|sign: char| sign.is_ascii_digit())
            )
        })
    })
}

/// Returns the file, if the step has written one.
fn change_file(step: &Value, agent: &str, lab: &Lab) -> Option<PathBuf> {
    if let Some(name) = step["append"][0].as_str() {
        append(&lab.path(name), format!("{}\n", step["append"][1]));
        return Some(lab.path(name));
    }
    if let Some(name) = step["write"][0].as_str() {
        return Some(lab.write(name, step["write"][1].as_str()?));
    }
    let table = step["put"][0].as_str()?;
    let row = step["put"][1].as_object()?;
    let file = lab
        .folder(format!(".local/share/{agent}"))
        .join(format!("{agent}.db"));
    let columns = Vec::from_iter(row.keys().map(String::as_str));
    let cells = Vec::from_iter(columns.iter().map(|column| format!("?1 ->> '{column}'")));
    let sql = format!(
        "REPLACE INTO {table} ({}) VALUES ({})",
        columns.join(", "),
        cells.join(", ")
    );
    let mut row = row.clone();
    row.entry("time_updated")
        .and_modify(|time| *time = now_ms().into());
    let database = rusqlite::Connection::open(&file).unwrap();
    database.execute_batch(TABLES).unwrap();
    database
        .execute(&sql, [Value::Object(row).to_string()])
        .unwrap();
    Some(file)
}
