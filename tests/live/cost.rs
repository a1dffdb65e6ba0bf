//! `pitlane history` beside the real ccusage, on logs that the real CLIs have just written.

use std::ffi::OsStr;

use pitlane_shared::Tally;
use pitlane_tests::lab::fetched;
use pitlane_tests::wait_to_see;
use serde_json::{Value, json};

use crate::agents::{self, Agent};
use crate::model_api::{Call, ModelApi};
use crate::sealed::SealedLab;

struct Bench {
    lab: SealedLab,
    api: ModelApi,
}

struct Totals {
    own: Tally,
    ccusage_cost: f64,
    ccusage_tokens: u64,
}

impl Bench {
    fn of(agent: Agent) -> Self {
        let mut lab = SealedLab::new();
        let api = ModelApi::start();
        let project = lab.folder("project");
        agents::set_up(agent, &mut lab, &api.url, project.to_str().unwrap());
        Self { lab, api }
    }

    /// Runs one headless command, while `answer` plays the model.
    fn run(
        &self,
        command: &[impl AsRef<OsStr> + Sync],
        answer: impl FnOnce(&dyn Fn(Value) -> Call),
    ) {
        let next = |usage| {
            let mut call = self.api.next(50_000).expect("the model is called");
            call.usage = usage;
            call.headers = format!("request-id: req_{}\r\n", fastrand::u64(..));
            call
        };
        let lab = &self.lab;
        std::thread::scope(|scope| {
            let ran = scope.spawn(|| {
                lab.run(
                    lab.command("timeout")
                        .args(["--signal=KILL", "60"])
                        .args(command)
                        .current_dir(lab.path("project")),
                )
            });
            answer(&next);
            ran.join().unwrap().succeeded();
        });
    }

    fn turn(&self, command: &[impl AsRef<OsStr> + Sync], usage: &Value) {
        self.run(command, |next| next(usage.clone()).reply("Done."));
    }

    fn totals(&self) -> Totals {
        let mut ccusage = self
            .lab
            .command(fetched("ccusage/node_modules/.bin/ccusage"));
        let report = self
            .lab
            .run(ccusage.args(["daily", "--offline", "--json"]))
            .succeeded();
        let totals = &serde_json::from_str::<Value>(&report).unwrap()["totals"];
        let own = self.lab.history().total;
        print!(
            "{} for {} tokens, ccusage {totals} ",
            own.cost_usd.unwrap(),
            own.tokens.total()
        );
        Totals {
            own,
            ccusage_cost: totals["totalCost"].as_f64().unwrap(),
            ccusage_tokens: totals["totalTokens"].as_u64().unwrap(),
        }
    }

    #[track_caller]
    fn assert_agreement(&self, calls_cost: f64) {
        let Totals {
            own,
            ccusage_cost,
            ccusage_tokens,
        } = self.totals();
        let own_cost = own.cost_usd.unwrap();
        assert_eq!(own.tokens.total(), ccusage_tokens);
        assert!(
            (own_cost / ccusage_cost - 1.0).abs() < 0.01,
            "{own:?} {ccusage_cost}"
        );
        assert!((own_cost - calls_cost).abs() < 0.001, "{own:?}");
    }

    fn edit(&self, file: &str, from: &str, to: &str) {
        self.lab.write(file, self.lab.read(file).replace(from, to));
    }
}

#[test]
fn short_bill_of_claude_with_a_subagent_a_fork_and_both_caches() {
    let bench = Bench::of(Agent::Claude);
    let usage = json!({
        "cache_read_input_tokens": 5000,
        "cache_creation_input_tokens": 30_000,
        "cache_creation": {
            "ephemeral_1h_input_tokens": 20_000,
            "ephemeral_5m_input_tokens": 10_000,
        },
    });
    let claude = |flags: &[&'static str]| {
        [
            &["claude", "--model", "claude-sonnet-4-5", "-p", "Go"],
            flags,
        ]
        .concat()
    };
    bench.run(&claude(&[]), |next| {
        next(usage.clone()).use_tool(
            "Agent",
            json!({"description": "Look", "prompt": "Look", "run_in_background": false}),
        );
        next(usage.clone()).reply("Done.");
        next(usage.clone()).reply("Done.");
    });
    bench.turn(&claude(&["--continue"]), &usage);
    bench.turn(&claude(&["--continue", "--fork-session"]), &usage);
    let one_call = 0.15 + 0.0006 + 0.0015 + 0.12 + 0.0375;
    bench.assert_agreement(5.0 * one_call);
    assert_eq!(bench.lab.history().sessions.len(), 2);
}

#[test]
fn bill_of_codex_with_a_subagent_a_resume_and_a_fork() {
    let bench = Bench::of(Agent::Codex);
    bench.edit(".codex/config.toml", "'scripted'", "'gpt-5.6-terra'");
    // ccusage takes a child's call for a copy if it has the same counts as one of its parent's.
    let usage = |cached: u64| json!({"input_tokens_details": {"cached_tokens": cached}});
    let codex = |words: &[&str]| -> Vec<String> {
        ["codex", "exec", "--skip-git-repo-check"]
            .iter()
            .chain(words)
            .map(|word| word.to_string())
            .collect()
    };
    bench.turn(&codex(&["Go"]), &usage(8000));
    let thread = bench.lab.history().sessions.remove(0).session_id;
    bench.run(&codex(&["resume", &thread, "Send a helper"]), |next| {
        let task = json!({"task_name": "look", "message": "Look", "fork_turns": "none"});
        next(usage(9000)).use_tool("collaboration/spawn_agent", task);
        let mut calls = [next(usage(10_000)), next(usage(11_000))];
        calls.sort_by_key(|call| call.request.contains("Send a helper"));
        let [helper, lead] = calls;
        helper.reply("Done.");
        wait_to_see(3 * 50_040, || bench.lab.history().total.tokens.total());
        lead.reply("Done.");
    });
    bench.turn(&codex(&["fork", &thread, "Go on"]), &usage(12_000));
    bench.assert_agreement(5.0 * (0.08 + 0.002 + 0.00048));
    assert_eq!(bench.lab.history().sessions.len(), 2);
}

#[test]
fn bill_of_gemini_with_a_resume_and_a_cache() {
    let bench = Bench::of(Agent::Gemini);
    let usage = json!({"cachedContentTokenCount": 10_000});
    bench.turn(&["gemini", "-p", "Go"], &usage);
    bench.turn(&["gemini", "--resume", "latest", "-p", "Go on"], &usage);
    bench.assert_agreement(2.0 * (0.05 + 0.00125 + 0.0004));
}

/// Of one call, at $2 for a million tokens of input and $10 for as much output.
const CALL_COST: f64 = 0.1004;
const OWN_PRICES: &str = r#""cost":{"input":2,"output":10,"cacheRead":0,"cacheWrite":0},"#;

#[test]
fn bill_of_pi_with_a_fork() {
    let bench = Bench::of(Agent::Pi);
    bench.edit(
        ".pi/agent/models.json",
        r#""id":"#,
        &format!(r#"{OWN_PRICES}"id":"#),
    );
    bench.turn(&["pi", "-p", "Go"], &json!({}));
    bench.assert_agreement(CALL_COST);
    let session = bench.lab.history().sessions.remove(0).session_id;
    bench.turn(&["pi", "--fork", &session, "-p", "Go on"], &json!({}));
    bench.assert_agreement(2.0 * CALL_COST);
}

#[test]
fn bill_of_opencode_with_a_fork() {
    let bench = Bench::of(Agent::Opencode);
    bench.edit(
        ".config/opencode/opencode.json",
        r#""limit":"#,
        r#""cost":{"input":2,"output":10},"limit":"#,
    );
    bench.turn(&["opencode", "run", "Go"], &json!({}));
    bench.assert_agreement(CALL_COST);
    bench.turn(
        &["opencode", "run", "--continue", "--fork", "Go on"],
        &json!({}),
    );
    // The fork's copy of the first call has a new id, so ccusage bills it again.
    let totals = bench.totals();
    let calls_billed = |cost: f64| (cost / CALL_COST).round();
    assert_eq!(calls_billed(totals.own.cost_usd.unwrap()), 2.0);
    assert_eq!(calls_billed(totals.ccusage_cost), 3.0);
}

/// Each call takes 50,000 tokens in, of which 10,000 are cached, and gives 40.
#[test]
fn bills_of_the_further_agents() {
    let runs: [(Agent, &[&str]); 5] = [
        (Agent::Copilot, &["copilot", "-p", "Go"]),
        (Agent::Qwen, &["qwen", "-p", "Go"]),
        (Agent::Kilo, &["kilo", "run", "Go"]),
        (Agent::Cline, &["cline", "Go on"]),
        (Agent::Vibe, &["vibe", "--trust", "-p", "Go"]),
    ];
    for (agent, command) in runs {
        let bench = Bench::of(agent);
        let price = "{input: 2, output: 10, cache_read: 1, cache_write: 2}";
        bench
            .lab
            .configure(format!("prices: {{scripted: {price}, qwen: {price}}}"));
        bench.run(command, |next| {
            let call = next(json!({"prompt_tokens_details": {"cached_tokens": 10_000}}));
            match agent {
                Agent::Cline => call.use_tool(
                    "submit_and_exit",
                    json!({"summary": "All of it is done.", "verified": true}),
                ),
                _ => call.reply("Done."),
            }
        });
        let history = bench.lab.history();
        let [session] = &history.sessions[..] else {
            panic!("{agent:?}: {history:?}")
        };
        assert_eq!(session.agent_id, agent.id());
        assert_eq!(history.total.tokens.cache_read, 10_000);
        assert!(
            session
                .resume_command
                .as_ref()
                .unwrap()
                .contains(&session.session_id)
        );
        // Some add a small call of their own, for a title or a memory.
        assert!(
            (0.0903..0.092).contains(&history.total.cost_usd.unwrap()),
            "{history:?}"
        );
    }
}
