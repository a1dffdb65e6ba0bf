//! Four real agents at once, each in a worktree of one repository, on one dashboard. It leaves a
//! picture at `target/live-day.png`.

use pitlane_shared::{Session, State};
use pitlane_tests::browser::Browser;
use pitlane_tests::lab::{built, fetched};
use pitlane_tests::sampler::Sampler;
use pitlane_tests::tmux::Tmux;
use pitlane_tests::{wait_to_see, wait_until};
use serde_json::{Value, json};

use crate::agents::{self, Agent, Manner};
use crate::model_api::{Call, ModelApi};
use crate::sealed::SealedLab;

const SEATS: [(Agent, &str); 4] = [
    (Agent::Claude, "refunds"),
    (Agent::Codex, "search"),
    (Agent::Gemini, "notes"),
    (Agent::Opencode, "offline"),
];
const STEPS: [(&str, &str); 3] = [
    ("Read the code", "completed"),
    ("Write the change", "in_progress"),
    ("Run the tests", "pending"),
];

struct Seat<'a> {
    agent: Agent,
    api: ModelApi,
    manner: Manner,
    pane: String,
    tmux: &'a Tmux<'a>,
    sampler: &'a Sampler,
}

impl Seat<'_> {
    fn enter(&self, line: &str) {
        self.tmux.enter(&self.pane, line);
    }

    fn next_call(&self) -> Call {
        let tokens = 9000 + 14_000 * self.agent as u64;
        self.api.next(tokens).unwrap_or_else(|| {
            panic!(
                "{:?} did not call the model:\n{}",
                self.agent,
                self.tmux.screen(&self.pane)
            )
        })
    }

    fn use_tool(&self, name: &str, arguments: Value) {
        self.next_call().use_tool(name, arguments);
    }

    fn say(&self, words: &str) {
        self.next_call().reply(words);
    }

    fn session(&self) -> Session {
        self.sampler
            .wait_for_session("its car", |session| self.agent.is_agent_of(session))
    }

    fn write_its_list(&self) {
        let list = |key: &str| STEPS.map(|(text, status)| json!({key: text, "status": status}));
        match self.agent {
            Agent::Claude => {
                for (text, _) in STEPS {
                    self.use_tool("TaskCreate", json!({"subject": text, "description": text}));
                }
                self.use_tool("TaskUpdate", json!({"taskId": "1", "status": "completed"}));
                self.use_tool(
                    "TaskUpdate",
                    json!({"taskId": "2", "status": "in_progress"}),
                );
            }
            Agent::Codex => self.use_tool("update_plan", json!({"plan": list("step")})),
            Agent::Gemini => {
                self.use_tool("write_todos", json!({"todos": list("description")}));
                self.approve();
                self.tmux.wait_for_text(&self.pane, "esc to cancel");
            }
            _ => {
                let todos = STEPS.map(
                    |(text, status)| json!({"content": text, "status": status, "priority": "high"}),
                );
                self.use_tool("todowrite", json!({"todos": todos}));
            }
        }
        let progress = || {
            self.session()
                .progress
                .map(|progress| (progress.done, progress.total, progress.current))
        };
        wait_to_see(Some((1, 3, Some("Write the change".to_owned()))), progress);
    }

    fn run_approved(&self, command: &str) {
        let (name, arguments) = (self.manner.shell_tool)(command);
        self.use_tool(name, arguments);
        if self.agent != Agent::Codex {
            self.approve();
        }
    }

    fn approve(&self) {
        self.tmux.wait_for_text(&self.pane, self.manner.asking);
        self.sampler.wait_for_session("its wait", |session| {
            self.agent.is_agent_of(session) && session.state == State::NeedsYou
        });
        self.tmux.keys(&self.pane, &[self.manner.approve]);
    }
}

#[test]
fn four_agents_in_worktrees() {
    let mut lab = SealedLab::new();
    lab.write(
        ".gitconfig",
        "[user]\nname = Test\nemail = test@example.com\n",
    );
    let script = "git init -q shop; cd shop; seq 20 > lines; git add .; git commit -qm First; \
         for topic; do git worktree add -qb work/$topic ../$topic; done";
    lab.run(
        lab.command("sh")
            .args(["-ec", script, "sh"])
            .args(SEATS.map(|(_, folder)| folder)),
    )
    .succeeded();
    lab.set("CLAUDE_CODE_ENABLE_TODO_TOOLS", 1);
    let set_up = SEATS.map(|(agent, folder)| {
        let api = ModelApi::start();
        let trusted = lab.path(folder).display().to_string();
        let manner = agents::set_up(agent, &mut lab, &api.url, &trusted);
        (agent, folder, api, manner)
    });
    let lab = &*lab;
    lab.write(
        ".codex/config.toml",
        lab.read(".codex/config.toml") + "[tools.update_plan]\nenabled = true\n",
    );
    let sampler = lab.serve();
    let tmux = Tmux::start(lab, "tmux");
    let seats = set_up.map(|(agent, folder, api, manner)| {
        let (pane, _) = tmux.open(
            &["new-session", "-x", "120", "-y", "40"],
            folder,
            manner.command,
        );
        tmux.wait_for_text(&pane, manner.ready);
        Seat {
            agent,
            api,
            manner,
            pane,
            tmux: &tmux,
            sampler: &sampler,
        }
    });
    let prompts = [
        "Refund single items",
        "Make search faster",
        "Write the release notes",
        "Queue orders while offline",
    ];
    for (seat, prompt) in seats.iter().zip(prompts) {
        wait_to_see((State::Idle, true), || {
            (seat.session().state, seat.session().changes.is_some())
        });
        seat.enter(prompt);
        seat.write_its_list();
    }
    let [claude, codex, gemini, opencode] = &seats;

    let server = format!("{} listen ../port", built("stand-in").display());
    claude.use_tool(
        "Bash",
        json!({"command": server, "run_in_background": true}),
    );
    claude.approve();
    let port = wait_until("a port", || lab.read("port").parse::<u16>());
    let question = json!({
        "question": "Refund the shipping too?",
        "header": "Shipping",
        "multiSelect": false,
        "options": [
            {"label": "Yes", "description": "All of it"},
            {"label": "No", "description": "None"},
        ],
    });
    claude.use_tool("AskUserQuestion", json!({"questions": [question]}));

    codex.run_approved("seq 5 30 > lines");
    codex.say("Search now takes 40 ms.\n\nShall I index the descriptions too?");

    gemini.run_approved("git commit -q --allow-empty -m Notes");
    gemini.say("The notes are committed.");

    opencode.use_tool(
        "write",
        json!({"filePath": lab.path("offline/queue"), "content": "one\ntwo\n"}),
    );
    let long_command = format!("echo {} && git push --force", "offline ".repeat(20).trim());
    opencode.use_tool("bash", json!({"command": long_command}));

    let mut browser = Browser::on(lab, &sampler);
    browser.wait_for_texts(".project", &["shop"]);
    browser.wait_for_texts(
        ".row .state",
        &["Needs you", "Asks you", "Done", "Needs you"],
    );
    browser.wait_for_texts(
        ".particulars",
        &[
            "work/refunds · no changes",
            "work/search · +10 −4",
            "work/notes · 1 commit",
            "work/offline · +2 −0",
        ],
    );
    let said = [
        "Refund the shipping too?\nYes / No",
        &long_command,
        "Shall I index the descriptions too?",
        "The notes are committed.",
    ];
    browser.wait_for_texts(".said bdi", &said);
    let jobs = sampler.detail(&claude.session().id).jobs;
    assert_eq!(
        jobs.iter()
            .map(|job| (job.command.as_ref(), &job.ports[..]))
            .collect::<Vec<_>>(),
        [(Some(&server), &[port][..])]
    );
    for seat in [codex, gemini, opencode] {
        assert_eq!(
            sampler.detail(&seat.session().id).jobs,
            [],
            "its own helpers are no jobs"
        );
    }
    browser.click(".tower", "work/refunds");
    browser.wait_for("/Background jobs/.test(document.querySelector('.details').textContent)");
    std::fs::write(fetched("..").join("live-day.png"), browser.screenshot()).unwrap();
}
