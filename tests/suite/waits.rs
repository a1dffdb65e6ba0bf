//! A wait is never lost, and never shown under another call's command.

use std::fs::{self, File};
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use pitlane_shared::{AlertKind, Board, Request, RequestKind, Session, State, words};
use pitlane_tests::claude::{Transcript, user};
use pitlane_tests::lab::{Lab, append};
use pitlane_tests::process::{Running, Signal, stat_field};
use pitlane_tests::sampler::Sampler;
use pitlane_tests::{now_ms, timestamp};
use serde_json::{Value, json};

const PUSH: &str = "git push --force";
const REMOVE: &str = "rm -rf build";
const THREAD: &str = "01a2ac73-5806-7670-a9e3-000000000001";
const HOUR_MS: i64 = 3_600_000;

/// The shapes in which hook posts come.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Dialect {
    Claude,
    Codex,
    Gemini,
    Pi,
    Opencode,
    ShortForm,
}

/// Those that tell of each call, and name the one that they ask about.
const NAMING_DIALECTS: [Dialect; 4] = [
    Dialect::Claude,
    Dialect::Codex,
    Dialect::Gemini,
    Dialect::ShortForm,
];

impl Dialect {
    fn program(self) -> &'static str {
        match self {
            Self::Claude => "claude",
            Self::Codex => "codex",
            Self::Gemini => "gemini",
            Self::Pi => "pi",
            Self::Opencode => "opencode",
            Self::ShortForm => "trainer",
        }
    }

    fn shell_tool(self) -> &'static str {
        match self {
            Self::Gemini => "run_shell_command",
            Self::Pi | Self::Opencode => "bash",
            _ => "Bash",
        }
    }

    /// Its own name for one of Claude Code's events.
    fn event(self, event: &str) -> &str {
        match (self, event) {
            (Self::Gemini, "UserPromptSubmit") => "BeforeAgent",
            (Self::Gemini, "PreToolUse") => "BeforeTool",
            (Self::Gemini, "PostToolUse") => "AfterTool",
            (Self::Gemini, "Stop") => "AfterAgent",
            (Self::Opencode, "UserPromptSubmit") => "SessionSwitch",
            _ => event,
        }
    }
}

/// A stand-in in the project `app`, and the posts of its hooks. Each post returns the mascot's
/// state once the sampler has taken it in.
struct Hooked {
    dialect: Dialect,
    sampler: Sampler,
    process: Running,
    session_id: String,
    log: Option<PathBuf>,
    lab: Lab,
}

impl Hooked {
    fn start(dialect: Dialect) -> Self {
        Self::start_in(Lab::default(), dialect)
    }

    fn start_in(lab: Lab, dialect: Dialect) -> Self {
        // A failing test's output then says which dialect it had come to.
        println!("{dialect:?}");
        Self {
            dialect,
            process: lab.agent(dialect.program(), "app"),
            sampler: lab.serve(),
            session_id: THREAD.into(),
            log: None,
            lab,
        }
    }

    fn post(&self, event: &str, fields: Value) -> Value {
        let mut post = match self.dialect {
            Dialect::ShortForm => json!({"event": event}),
            dialect => json!({
                "hook_event_name": dialect.event(event),
                "agent": dialect.program(),
                "session_id": self.session_id,
                "transcript_path": self.log,
                "cwd": self.lab.path("app"),
            }),
        };
        post["pid"] = self.process.pid().into();
        self.sampler.hook(merged(post, fields))
    }

    fn prompt(&self) -> Value {
        self.post("UserPromptSubmit", json!({}))
    }

    /// The fields that describe a call, as far as the dialect gives them.
    fn call(&self, id: &str, tool: &str, input: Value) -> Value {
        let mut call = json!({"tool_name": tool, "tool_input": input});
        if self.dialect != Dialect::Gemini {
            call["tool_use_id"] = id.into();
        }
        call
    }

    fn command(&self, id: &str, command: &str) -> Value {
        self.call(id, self.dialect.shell_tool(), json!({"command": command}))
    }

    fn start_call(&self, call: &Value) -> Value {
        self.post("PreToolUse", call.clone())
    }

    fn end_call(&self, call: &Value) -> Value {
        self.post("PostToolUse", call.clone())
    }

    fn ask_about(&self, call: &Value) -> Value {
        let mut fields = call.clone();
        match self.dialect {
            Dialect::Gemini => {
                let details = json!({"type": "exec", "command": call["tool_input"]["command"]});
                let dialog = json!({"notification_type": "ToolPermission", "details": details});
                return self.post("Notification", dialog);
            }
            Dialect::Pi => return self.post("Notification", json!({})),
            Dialect::Opencode => fields["request_id"] = request_id_of(call),
            _ => fields["tool_use_id"] = Value::Null,
        }
        self.post("PermissionRequest", fields)
    }

    /// Starts a call and asks about it. opencode's plugin tells only of the asking.
    fn start_and_ask(&self, call: &Value) -> Value {
        if self.dialect != Dialect::Opencode {
            self.start_call(call);
        }
        self.ask_about(call)
    }

    /// The first post that follows the user's yes.
    fn approve(&self, call: &Value) -> Value {
        match self.dialect {
            Dialect::Opencode => self.post("Answered", json!({"request_id": request_id_of(call)})),
            Dialect::Pi => self.post("Answered", json!({})),
            _ => self.end_call(call),
        }
    }

    #[track_caller]
    fn wait_for_state(&self, state: State) -> Session {
        self.sampler.wait_for_state(self.process.pid(), state)
    }

    #[track_caller]
    fn wait_for_approval(&self, command: &str) -> Request {
        wait_for_approval(&self.sampler, self.dialect.shell_tool(), command)
    }
}

fn request_id_of(call: &Value) -> Value {
    format!("per_{}", call["tool_use_id"].as_str().unwrap()).into()
}

fn merged(mut record: Value, more: Value) -> Value {
    for (key, value) in more.as_object().unwrap() {
        record[key] = value.clone();
    }
    record
        .as_object_mut()
        .unwrap()
        .retain(|_, value| !value.is_null());
    record
}

/// Waits for a session whose one request is to run `command`, and checks the rest of what it shows.
#[track_caller]
fn wait_for_approval(sampler: &Sampler, tool: &str, command: &str) -> Request {
    let session = sampler.wait_for_session(&format!("a request to run {command}"), |session| {
        summaries(session) == [Some(command)]
    });
    let request = session.requests[0].clone();
    assert_eq!(session.state, State::NeedsYou);
    assert_eq!(session.tool_summary.as_deref(), Some(command));
    assert_eq!(request.kind, RequestKind::Approval);
    assert_eq!(request.tool.as_deref(), Some(tool));
    request
}

fn summaries(session: &Session) -> Vec<Option<&str>> {
    let requests = session.requests.iter();
    requests.map(|request| request.summary.as_deref()).collect()
}

/// Waits for the first alert, which must say what the board says of a wait. Returns its body.
#[track_caller]
fn wait_for_alert(sampler: &Sampler) -> String {
    let board = sampler.wait_for_board("an alert", |board| board.notice.is_some());
    let notice = board.notice.as_ref().unwrap();
    let mut sessions = board.sessions.iter();
    let session = sessions.find(|session| Some(&session.id) == notice.session.as_ref());
    assert_eq!(notice.kind, AlertKind::NeedsYou, "{board:#?}");
    let reason = notice.body.lines().next().unwrap();
    assert_eq!(reason, words::request(session.unwrap()), "{board:#?}");
    reason.to_owned()
}

fn car_of<'a>(board: &'a Board, log: &Transcript) -> Option<&'a Session> {
    let mut sessions = board.sessions.iter();
    sessions.find(|session| session.session_id.as_ref() == Some(&log.id))
}

/// Writes a registry entry as today's Claude Code does. Its editor extension gives no `status`.
fn register(log: &Transcript, process: &Running, status: Option<&str>) {
    let pid = process.pid();
    let entry = json!({
        "pid": pid, "sessionId": log.id, "cwd": log.cwd, "procStart": stat_field(pid, 22),
        "startedAt": now_ms(), "peerFeatures": ["notify_idle"],
    });
    let report = json!({
        "status": status, "waitingFor": "permission prompt",
        "statusUpdatedAt": now_ms(), "promptedAt": now_ms(),
    });
    let entry = match status {
        Some(_) => merged(entry, report),
        None => entry,
    };
    let path = log.registry(pid);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, entry.to_string()).unwrap();
}

/// A Claude Code with no hooks in the project `app`, at work on a prompt.
fn busy_claude(lab: &Lab, sampler: &Sampler) -> (Running, Transcript) {
    let process = lab.agent("claude", "app");
    let log = lab.transcript("app");
    register(&log, &process, Some("busy"));
    log.prompt();
    sampler.wait_for_state(process.pid(), State::Thinking);
    (process, log)
}

fn tool_use(log: &Transcript, id: &str, tool: &str, input: Value) -> Value {
    let block = json!({"type": "tool_use", "id": id, "name": tool, "input": input});
    log.assistant(block, 9000)
}

/// Writes a Codex rollout with the given events, all dated `at`.
fn write_rollout(lab: &Lab, thread: &str, project: &str, at: i64, events: &[&str]) -> PathBuf {
    let line = |kind: &str, payload: Value| {
        let record = json!({"timestamp": timestamp(at), "type": kind, "payload": payload});
        format!("{record}\n")
    };
    let mut text = line(
        "session_meta",
        json!({"id": thread, "cwd": lab.folder(project)}),
    );
    for event in events {
        text += &line(
            "event_msg",
            json!({"type": event, "model_context_window": 123_000}),
        );
    }
    let name = format!("rollout-2026-12-25T09-00-00-{thread}.jsonl");
    lab.write(format!(".codex/sessions/2026/12/25/{name}"), text)
}

#[test]
fn a_waiting_session_keeps_its_car_when_another_log_in_its_folder_grows() {
    for is_today_s_version in [true, false] {
        let lab = Lab::default();
        let sampler = lab.serve();
        let (process, log) = busy_claude(&lab, &sampler);
        log.call("Bash", PUSH, 9000);
        if is_today_s_version {
            register(&log, &process, Some("waiting"));
        } else {
            log.register(process.pid(), "waiting");
        }
        let request = wait_for_approval(&sampler, "Bash", PUSH);

        let other = lab.transcript("app");
        other.prompt();
        other.answer(2000);
        let board = sampler.wait_for_board("the other log's reply", |board| {
            car_of(board, &other).is_some_and(|car| car.context_tokens == Some(2000))
        });
        assert_eq!(board.sessions.len(), 2, "{board:#?}");
        assert_eq!(car_of(&board, &other).unwrap().pid, None);
        let waiting = car_of(&board, &log).unwrap();
        assert_eq!(waiting.pid, Some(process.pid()));
        assert_eq!(waiting.state, State::NeedsYou);
        assert_eq!(waiting.requests, [request]);
    }
}

#[test]
fn a_busy_lead_keeps_its_session_while_a_teammate_finishes_a_turn() {
    let lab = Lab::default();
    lab.configure("notify:\n  threshold_ms: 0\n");
    let sampler = lab.serve();
    let (lead, log) = busy_claude(&lab, &sampler);
    let before = sampler.wait_for_state(lead.pid(), State::Thinking);

    let mut teammate = lab.command(lab.stand_in("claude"));
    teammate
        .args(["--agent-id", "tester@review"])
        .current_dir(&log.cwd);
    let _teammate = Running::start(teammate.stdin(std::process::Stdio::piped()));
    let teammate_s_log = lab.transcript("app");
    let team = json!({"teamName": "review", "agentName": "tester"});
    teammate_s_log.write(merged(user("test it".into()), team.clone()));
    teammate_s_log.write(merged(teammate_s_log.answer_record(2000), team));
    // This later log gets its car no sooner than the teammate's would.
    let later = lab.transcript("later");
    later.prompt();
    let board = sampler.wait_for_board("the later log", |board| {
        let lead = car_of(board, &log).unwrap();
        assert_eq!(lead.state, State::Thinking, "{board:#?}");
        car_of(board, &later).is_some()
    });
    assert_eq!(board.sessions.len(), 2, "{board:#?}");

    log.call("Bash", "make", 9000);
    let after = sampler.wait_for_state(lead.pid(), State::Tool);
    assert_eq!(after.id, before.id);
    assert_eq!(after.session_id, Some(log.id));
    assert!(!after.is_unseen);
    let alerted = sampler.board().notice.and_then(|notice| notice.session);
    assert_ne!(alerted, Some(after.id));
}

#[test]
fn a_request_outlasts_the_end_of_another_call() {
    for dialect in NAMING_DIALECTS {
        let agent = Hooked::start(dialect);
        let read = agent.call("call_1", "Read", json!({"file_path": "notes.md"}));
        let push = agent.command("call_2", PUSH);
        agent.prompt();
        agent.start_call(&read);
        agent.start_and_ask(&push);
        let request = agent.wait_for_approval(PUSH);

        assert_eq!(agent.end_call(&read), "needs_you");
        assert_eq!(agent.wait_for_approval(PUSH), request);
        assert!(wait_for_alert(&agent.sampler).ends_with(PUSH));

        agent.end_call(&push);
        assert_eq!(agent.wait_for_state(State::Thinking).requests, []);
    }
}

#[test]
fn one_subagent_s_request_outlasts_another_s_call_and_its_stop() {
    for dialect in [Dialect::Claude, Dialect::Codex] {
        let agent = Hooked::start(dialect);
        let reader = json!({"agent_id": "reader"});
        let pusher = json!({"agent_id": "pusher"});
        let list = merged(agent.command("call_1", "ls"), reader.clone());
        let push = merged(agent.command("call_2", PUSH), pusher.clone());
        agent.prompt();
        agent.post("SubagentStart", reader.clone());
        agent.post("SubagentStart", pusher);
        agent.start_call(&list);
        agent.start_and_ask(&push);
        let request = agent.wait_for_approval(PUSH);

        assert_eq!(agent.end_call(&list), "needs_you");
        assert_eq!(agent.post("SubagentStop", reader), "needs_you");
        assert_eq!(agent.wait_for_approval(PUSH), request);

        agent.end_call(&push);
        assert_eq!(agent.wait_for_state(State::Tool).requests, []);
    }
}

#[test]
fn a_dialog_of_pi_names_neither_of_two_calls_and_stays_until_it_is_answered() {
    let pi = Hooked::start(Dialect::Pi);
    pi.prompt();
    pi.start_call(&pi.command("call_1", "ls"));
    pi.start_call(&pi.command("call_2", PUSH));
    pi.post("Notification", json!({}));
    let asking = pi.wait_for_state(State::NeedsYou);
    assert_eq!(summaries(&asking), [None]);
    assert_eq!(asking.requests[0].kind, RequestKind::Dialog);
    assert_eq!(asking.tool_summary, None);
    assert_eq!(wait_for_alert(&pi.sampler), "Waiting for you");

    assert_eq!(pi.end_call(&json!({"tool_use_id": "call_1"})), "needs_you");
    let still_asking = pi.wait_for_state(State::NeedsYou);
    assert_eq!(still_asking.requests[0].id, asking.requests[0].id);

    pi.post("Answered", json!({}));
    assert_eq!(pi.wait_for_state(State::Tool).requests, []);
}

#[test]
fn with_hooks_the_alert_names_the_command_asked_about_and_not_another_open_one() {
    for dialect in NAMING_DIALECTS {
        let agent = Hooked::start(dialect);
        let push = agent.command("call_2", PUSH);
        agent.prompt();
        agent.start_call(&agent.command("call_1", "ls"));
        agent.start_call(&push);
        agent.start_call(&agent.command("call_3", "pwd"));
        agent.ask_about(&push);
        agent.wait_for_approval(PUSH);
        assert!(wait_for_alert(&agent.sampler).ends_with(PUSH));
    }
}

#[cfg(target_os = "linux")]
mod two_subagents {
    use super::*;

    /// It runs for as long as its file exists.
    const SLOW: &str = "sh slow.sh";

    /// A Claude Code with no hooks, whose subagent `runner` is running [`SLOW`]. Its subagent
    /// `asker` has made no call yet.
    fn start(lab: &Lab, sampler: &Sampler) -> (Running, Transcript) {
        let (mut process, log) = busy_claude(lab, sampler);
        for name in ["runner", "asker"] {
            log.write(tool_use(&log, name, "Agent", json!({"description": name})));
            let result = user(json!([{"type": "tool_result", "tool_use_id": name}]));
            let launch = json!({"isAsync": true, "agentId": name, "description": name});
            log.write(merged(result, json!({"toolUseResult": launch})));
            write_as(&log, name, user("do your part".into()));
        }
        sampler.wait_for_session("two subagents", |session| session.subagents == 2);
        lab.write(
            "app/slow.sh",
            "touch started; while [ -e slow.sh ]; do sleep 0.2; done",
        );
        call_as(&log, "runner", SLOW);
        process.tell(&format!("run {SLOW}"));
        pitlane_tests::wait_for("the command to run", || lab.path("app/started").exists());
        (process, log)
    }

    fn write_as(log: &Transcript, subagent: &str, record: Value) {
        let folder = log.path.with_extension("").join("subagents");
        let record = merged(record, json!({"isSidechain": true, "agentId": subagent}));
        append(
            &folder.join(format!("agent-{subagent}.jsonl")),
            log.line(record),
        );
    }

    fn call_as(log: &Transcript, subagent: &str, command: &str) {
        let id = format!("call_of_{subagent}");
        write_as(
            log,
            subagent,
            tool_use(log, &id, "Bash", json!({"command": command})),
        );
    }

    #[test]
    fn without_hooks_the_alert_names_the_command_that_is_not_running() {
        let lab = Lab::default();
        let sampler = lab.serve();
        let (process, log) = start(&lab, &sampler);
        call_as(&log, "asker", REMOVE);
        register(&log, &process, Some("waiting"));
        assert_eq!(wait_for_alert(&sampler), format!("Allow Bash: {REMOVE}"));
        wait_for_approval(&sampler, "Bash", REMOVE);
    }

    #[test]
    fn no_command_is_named_until_the_one_asked_about_is_in_a_log() {
        let lab = Lab::default();
        let sampler = lab.serve();
        let (process, log) = start(&lab, &sampler);
        register(&log, &process, Some("waiting"));
        assert_eq!(wait_for_alert(&sampler), "Asks for permission");
        let unnamed = sampler.wait_for_state(process.pid(), State::NeedsYou);
        assert_eq!(summaries(&unnamed), [None]);

        call_as(&log, "asker", REMOVE);
        let named = wait_for_approval(&sampler, "Bash", REMOVE);
        assert_eq!(named.id, unnamed.requests[0].id);
        sampler.wait_for_board("the alert to be corrected", |board| {
            let notice = board.notice.as_ref();
            notice.is_some_and(|notice| notice.body.contains(REMOVE))
        });
    }
}

#[test]
fn without_hooks_the_alert_names_a_command_that_is_logged_just_after_the_wait_begins() {
    let lab = Lab::default();
    let sampler = lab.serve();
    let (process, log) = busy_claude(&lab, &sampler);
    register(&log, &process, Some("waiting"));
    let unnamed = sampler.wait_for_state(process.pid(), State::NeedsYou);
    log.call("Bash", PUSH, 9000);
    assert_eq!(wait_for_alert(&sampler), format!("Allow Bash: {PUSH}"));
    assert_eq!(
        wait_for_approval(&sampler, "Bash", PUSH).id,
        unnamed.requests[0].id
    );
}

#[test]
fn without_hooks_the_alert_says_that_a_plan_is_to_be_approved() {
    let lab = Lab::default();
    let sampler = lab.serve();
    let (process, log) = busy_claude(&lab, &sampler);
    register(&log, &process, Some("waiting"));
    let unnamed = sampler.wait_for_state(process.pid(), State::NeedsYou);
    log.write(tool_use(
        &log,
        "plan",
        "ExitPlanMode",
        json!({"plan": "a secret plan"}),
    ));
    assert_eq!(wait_for_alert(&sampler), "Approve the plan");
    let requests = sampler
        .wait_for_state(process.pid(), State::NeedsYou)
        .requests;
    assert_eq!(requests.len(), 1);
    assert_eq!(requests[0].id, unnamed.requests[0].id);
    assert_eq!(requests[0].kind, RequestKind::Plan);
    assert_eq!(requests[0].tool.as_deref(), Some("ExitPlanMode"));
}

#[cfg(target_os = "linux")]
mod dev_server {
    use super::*;

    /// It takes half a second, or once `approved` exists, for as long as that does.
    const BUILD: &str = "sh build.sh";

    /// The dev server even runs the very command that is asked about.
    fn check_that_only_the_agent_s_own_command_ends_its_wait(dialect: Dialect) {
        let mut agent = Hooked::start(dialect);
        let script = "sleep 0.5; echo >> builds; while [ -e approved ]; do sleep 0.2; done";
        agent.lab.write("app/build.sh", script);
        let serving = agent.lab.write("app/serving", "");
        agent
            .process
            .tell(&format!("run while [ -e serving ]; do {BUILD}; done"));
        let builds = || agent.lab.read("app/builds").lines().count();
        pitlane_tests::wait_for("the dev server to run", || builds() >= 3);

        agent.prompt();
        agent.start_and_ask(&agent.command("call_1", BUILD));
        let request = agent.wait_for_approval(BUILD);
        let builds_before = builds();
        agent
            .sampler
            .wait_for_board("five seconds of builds", |board| {
                assert_eq!(board.sessions[0].requests, std::slice::from_ref(&request));
                assert_eq!(board.sessions[0].state, State::NeedsYou);
                builds() >= builds_before + 10
            });

        fs::remove_file(serving).unwrap();
        agent.process.tell("run touch approved");
        agent.process.tell(&format!("run {BUILD}"));
        assert_eq!(agent.wait_for_state(State::Tool).requests, []);
    }

    #[test]
    fn another_call_s_process_is_not_taken_for_the_command_asked_about() {
        let mut codex = Hooked::start(Dialect::Codex);
        let script = "sleep 0.5; echo >> builds";
        codex.lab.write("app/build.sh", script);
        let building = codex.lab.write("app/building", "");
        let many_builds = format!("while [ -e building ]; do {BUILD}; done");
        codex.prompt();
        codex.start_and_ask(&codex.command("call_1", BUILD));
        let request = codex.wait_for_approval(BUILD);

        codex.start_call(&codex.command("call_2", &many_builds));
        codex.process.tell(&format!("run {many_builds}"));
        codex.sampler.wait_for_board("six builds", |board| {
            assert_eq!(board.sessions[0].requests, std::slice::from_ref(&request));
            codex.lab.read("app/builds").lines().count() >= 6
        });
        fs::remove_file(building).unwrap();
    }

    #[test]
    fn codex_still_waits_while_an_older_child_starts_processes() {
        check_that_only_the_agent_s_own_command_ends_its_wait(Dialect::Codex);
    }

    #[test]
    fn gemini_still_waits_while_an_older_child_starts_processes() {
        check_that_only_the_agent_s_own_command_ends_its_wait(Dialect::Gemini);
    }
}

#[test]
fn a_question_asked_just_before_the_sampler_starts_is_shown_with_no_process() {
    let lab = Lab::default();
    let log = lab.transcript("boxed");
    let asked_at = timestamp(now_ms() - 1000);
    let question = tool_use(
        &log,
        "question",
        "AskUserQuestion",
        json!({"questions": []}),
    );
    append(&log.path, log.dated_line(user("choose".into()), &asked_at));
    append(&log.path, log.dated_line(question, &asked_at));
    let file = File::options().append(true).open(&log.path).unwrap();
    file.set_modified(SystemTime::now() - Duration::from_secs(1))
        .unwrap();

    let sampler = lab.serve();
    let asking =
        sampler.wait_for_session("the question", |session| session.state == State::NeedsYou);
    assert_eq!(asking.pid, None);
    assert_eq!(asking.requests.len(), 1);
    assert_eq!(asking.requests[0].kind, RequestKind::Question);
    assert_eq!(asking.requests[0].tool.as_deref(), Some("AskUserQuestion"));

    log.write(user(
        json!([{"type": "tool_result", "tool_use_id": "question"}]),
    ));
    let answered =
        sampler.wait_for_session("the answer", |session| session.state == State::Thinking);
    assert_eq!(answered.id, asking.id);
    assert_eq!(answered.requests, []);
}

/// Gives the agent a log whose one turn ended at `at`, and waits until that has been read.
fn log_a_finished_turn(agent: &mut Hooked, at: i64) {
    let lab = &agent.lab;
    let date = timestamp(at);
    let path = match agent.dialect {
        Dialect::Codex => write_rollout(lab, THREAD, "app", at, &["task_started", "task_complete"]),
        Dialect::Gemini => {
            let records = [
                json!({"sessionId": THREAD, "projectHash": "0", "startTime": date}),
                json!({"id": "1", "timestamp": date, "type": "user", "content": [{"text": "go"}]}),
                json!({"id": "2", "timestamp": date, "type": "gemini", "content": "done",
                    "tokens": {"input": 2000, "total": 2000}}),
            ];
            lab.write(
                ".gemini/tmp/app/.project_root",
                lab.path("app").to_str().unwrap(),
            );
            let text = records.map(|record| format!("{record}\n")).concat();
            lab.write(
                ".gemini/tmp/app/chats/session-2026-12-25T09-00-01a2ac73.jsonl",
                text,
            )
        }
        _ => {
            let log = lab.transcript("app");
            let prompt = log.dated_line(user("go".into()), &date);
            agent.session_id = log.id.clone();
            lab.write(
                &log.path,
                prompt + &log.dated_line(log.answer_record(2000), &date),
            )
        }
    };
    agent.log = Some(path);
    agent.post("SessionStart", json!({}));
    agent
        .sampler
        .wait_for_session("the log to be read", |session| {
            let is_read =
                session.context_tokens.is_some() || session.context_window == Some(123_000);
            is_read && session.state == State::Idle
        });
}

#[test]
fn a_request_is_shown_although_the_log_is_dated_an_hour_ahead() {
    for dialect in [Dialect::Claude, Dialect::Codex, Dialect::Gemini] {
        let mut agent = Hooked::start(dialect);
        log_a_finished_turn(&mut agent, now_ms() + HOUR_MS);
        assert_eq!(agent.ask_about(&agent.command("call_1", PUSH)), "needs_you");
        let request = agent.wait_for_approval(PUSH);
        assert!(request.since <= now_ms());
        assert!(wait_for_alert(&agent.sampler).ends_with(PUSH));
    }
}

#[test]
fn the_log_and_hooks_decide_where_a_registry_entry_has_no_status() {
    let mut claude = Hooked::start(Dialect::Claude);
    let log = claude.lab.transcript("app");
    claude.session_id = log.id.clone();
    claude.log = Some(log.path.clone());
    register(&log, &claude.process, None);
    claude
        .sampler
        .wait_for_board("the entry", |board| car_of(board, &log).is_some());
    claude.wait_for_state(State::Idle);

    log.prompt();
    claude.wait_for_state(State::Thinking);
    log.call("Bash", PUSH, 9000);
    claude.wait_for_state(State::Tool);
    claude.ask_about(&claude.command("call_1", PUSH));
    claude.wait_for_approval(PUSH);
    assert_eq!(
        wait_for_alert(&claude.sampler),
        format!("Allow Bash: {PUSH}")
    );

    log.result();
    assert_eq!(claude.wait_for_state(State::Thinking).requests, []);
    log.answer(9500);
    assert!(claude.wait_for_state(State::Idle).is_done());
}

#[test]
fn an_interrupt_ends_the_subagents_and_requests_that_only_hooks_told_of() {
    for dialect in [Dialect::Claude, Dialect::Codex, Dialect::ShortForm] {
        let agent = Hooked::start(dialect);
        let subagent = json!({"agent_id": "pusher", "agent_type": "default"});
        agent.prompt();
        agent.post("SubagentStart", subagent.clone());
        assert_eq!(agent.wait_for_state(State::Tool).subagents, 1);
        agent.start_and_ask(&merged(agent.command("call_1", PUSH), subagent));
        agent.wait_for_approval(PUSH);

        agent.post("Interrupt", json!({}));
        let interrupted = agent.wait_for_state(State::Idle);
        assert_eq!(interrupted.subagents, 0);
        assert_eq!(interrupted.requests, []);
        for _ in 0..2 {
            agent.prompt();
            agent.wait_for_state(State::Thinking);
            agent.post("Stop", json!({}));
            agent.wait_for_state(State::Idle);
        }
    }
}

#[test]
fn two_open_requests_close_one_by_one() {
    for dialect in NAMING_DIALECTS.into_iter().chain([Dialect::Opencode]) {
        let agent = Hooked::start(dialect);
        let push = agent.command("call_1", PUSH);
        let remove = agent.command("call_2", REMOVE);
        agent.prompt();
        agent.start_and_ask(&push);
        let first = agent.wait_for_approval(PUSH);
        agent.start_and_ask(&remove);
        let both = agent.sampler.wait_for_session("both requests", |session| {
            summaries(session) == [Some(PUSH), Some(REMOVE)]
        });
        assert_eq!(both.requests[0], first);
        assert_ne!(both.requests[1].id, first.id);
        assert_eq!(both.tool_summary.as_deref(), Some(PUSH));

        assert_eq!(agent.approve(&push), "needs_you");
        assert_eq!(agent.wait_for_approval(REMOVE), both.requests[1]);
        agent.approve(&remove);
        agent.sampler.wait_for_session("no request", |session| {
            session.id == both.id && session.requests.is_empty() && session.state != State::NeedsYou
        });
    }
}

#[test]
fn each_agent_s_request_outlasts_a_kill_of_the_sampler_and_can_still_be_answered() {
    let dialects = NAMING_DIALECTS
        .into_iter()
        .chain([Dialect::Opencode, Dialect::Pi]);
    for dialect in dialects {
        let mut agent = Hooked::start(dialect);
        let push = agent.command("call_1", PUSH);
        agent.prompt();
        agent.start_and_ask(&push);
        let before = agent.wait_for_state(State::NeedsYou);
        agent.sampler.save_by_muting(&before.id, &agent.lab);

        assert!(!agent.sampler.end(Signal::KILL));
        agent.sampler = agent.lab.serve();
        let after = agent.wait_for_state(State::NeedsYou);
        assert_eq!(after.id, before.id);
        let without_summary = Request {
            summary: None,
            ..before.requests[0].clone()
        };
        assert_eq!(after.requests, [without_summary]);

        let mascot = agent.approve(&push);
        if dialect == Dialect::Gemini {
            // With no id, no log and no saved command, the call that ended may be another.
            assert_eq!(mascot, "needs_you");
            agent.post("Stop", json!({}));
        }
        agent.sampler.wait_for_session("no request", |session| {
            session.id == before.id && session.requests.is_empty()
        });
    }
}

#[test]
fn privacy_hides_a_request_s_command() {
    let lab = Lab::default();
    lab.configure("privacy: true\n");
    let agent = Hooked::start_in(lab, Dialect::Claude);
    agent.prompt();
    agent.start_and_ask(&agent.command("call_1", PUSH));
    let asking = agent.wait_for_state(State::NeedsYou);
    assert_eq!(summaries(&asking), [None]);
    assert_eq!(asking.requests[0].tool.as_deref(), Some("Bash"));
    assert_eq!(asking.tool_summary, None);
    assert_eq!(wait_for_alert(&agent.sampler), "Allow Bash");
    for route in ["/api/state", &format!("/api/sessions/{}", asking.id)] {
        let text = agent.sampler.get(route).text();
        assert!(!text.contains(PUSH), "{text}");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn each_thread_of_codex_s_daemon_is_a_car_with_its_own_requests() {
    const OTHER_THREAD: &str = "01a2ac73-5806-7670-a9e3-000000000002";
    let lab = Lab::default();
    let sampler = lab.serve();
    let mut command = lab.command(lab.stand_in("codex"));
    let mut daemon = Running::start(
        command
            .arg("app-server")
            .stdin(std::process::Stdio::piped()),
    );
    let locks = lab.folder(".codex/thread-writer-locks");
    for (thread, project) in [(THREAD, "app"), (OTHER_THREAD, "site")] {
        daemon.tell(&format!("lock {}/{thread}.lock", locks.display()));
        write_rollout(&lab, thread, project, now_ms(), &["task_started"]);
        sampler.wait_for_session(project, |session| {
            let is_the_daemon_s = session.pid == Some(daemon.pid());
            session.name == project && session.state == State::Thinking && is_the_daemon_s
        });
    }

    sampler.hook(json!({
        "hook_event_name": "PermissionRequest", "agent": "codex", "pid": daemon.pid(),
        "session_id": THREAD, "tool_name": "Bash", "tool_input": {"command": PUSH},
    }));
    wait_for_approval(&sampler, "Bash", PUSH);
    let board = sampler.board();
    let sessions = board.sessions.iter();
    let mut states: Vec<_> = sessions.map(|car| (car.name.as_str(), car.state)).collect();
    states.sort_by_key(|(name, _)| *name);
    assert_eq!(
        states,
        [("app", State::NeedsYou), ("site", State::Thinking)]
    );
}
