//! Push, to a webhook and to the real ntfy server.

use pitlane_shared::State;
use pitlane_tests::lab::{Lab, fetched};
use pitlane_tests::phone::Phone;
use pitlane_tests::process::Running;
use pitlane_tests::sampler::Sampler;
use pitlane_tests::{http_client, wait_for, wait_until};
use serde_json::{Value, json};

fn test_alert(sampler: &Sampler) -> String {
    let reply = sampler.command(json!({"type": "test_alert"}));
    reply["message"].as_str().unwrap().to_owned()
}

fn wait_for_no_push_problem(sampler: &Sampler) {
    // The machine's own desktop may refuse notifications.
    sampler.wait_for_board("no problem", |board| {
        board
            .health
            .problems
            .iter()
            .all(|problem| problem.contains("desktop"))
    });
}

#[test]
fn a_webhook_is_retried_until_it_takes_the_alert_and_its_secrets_stay_out_of_the_log() {
    let lab = Lab::default();
    let phone = Phone::start();
    lab.configure(format!(
        "push: {{webhook_url: '{}', webhook_token: secret-token}}",
        phone.url
    ));
    phone.answer_with("429 Too Many Requests\r\nretry-after: 0");
    let claude = lab.claude("app");
    let sampler = lab.serve();
    claude.ask_to_run("a secret command");
    sampler.wait_for_problem("Alerts do not reach the webhook: it answered 429");
    wait_for("a fifth attempt", || phone.pushes().len() >= 5);

    phone.answer_with(Phone::OK);
    phone.wait_for_titles(&["app needs you"]);
    wait_for_no_push_problem(&sampler);
    let push = phone.pushes().pop().unwrap();
    assert!(push.head.contains("Bearer secret-token"), "{push:?}");
    assert!(!push.body.to_string().contains("secret"), "{push:?}");
    let log = lab.read_state("pitlane.log");
    assert!(log.contains("429") && !log.contains("secret"), "{log}");
}

#[test]
fn a_refusal_shows_on_the_board_in_doctor_and_in_the_test_and_the_alert_stays_owed() {
    let lab = Lab::default();
    let phone = Phone::start();
    let configure = |token: &str| {
        let push = format!("webhook_url: '{}', webhook_token: {token}", phone.url);
        lab.configure(format!("privacy: true\npush: {{{push}}}"))
    };
    configure("wrong");
    phone.answer_with("401 Unauthorized");
    let claude = lab.claude("app");
    let sampler = lab.serve();
    claude.ask_to_run("ls");
    let problem = "Alerts do not reach the webhook: it answered 401 Unauthorized";
    sampler.wait_for_problem(problem);
    assert!(lab.cli(&["doctor"]).out.contains(problem));
    let outcome = test_alert(&sampler);
    assert!(
        outcome.ends_with(" No push to the webhook: it answered 401 Unauthorized."),
        "{outcome}"
    );
    if cfg!(target_os = "linux") {
        assert!(
            outcome.starts_with("No desktop notification: there is no desktop session (no D-Bus).")
        );
    }

    phone.answer_with(Phone::OK);
    configure("right");
    phone.wait_for_titles(&["app needs you"]);
    wait_for_no_push_problem(&sampler);
    assert!(test_alert(&sampler).ends_with("Pushed to the webhook."));
}

#[test]
fn with_a_delay_only_what_is_still_unanswered_and_wanted_is_pushed() {
    let lab = Lab::default();
    let phone = Phone::start();
    lab.configure(format!("push: {{webhook_url: '{}', after: 4s}}", phone.url));
    let [answered, muted, ignored] = ["answered", "muted", "ignored"].map(|name| lab.claude(name));
    let sampler = lab.serve();
    answered.ask_to_run("ls");
    muted.ask_to_run("ls");
    sampler.wait_for_board("both alerts", |board| board.notices.len() == 2);
    answered.begin_turn();
    let id = sampler.wait_for_state(muted.pid, State::NeedsYou).id;
    sampler.mute(&id);
    ignored.ask_to_run("ls");
    phone.wait_for_titles(&["ignored needs you"]);
}

/// The real server. Only a token's holder may publish, and anyone may read.
struct Ntfy {
    url: String,
    token: String,
    _process: Running,
}

impl Ntfy {
    fn start(lab: &Lab) -> Self {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap().to_string();
        drop(listener);
        let ntfy = |arguments: &[&str]| {
            let mut command = lab.command(fetched("ntfy/bin/ntfy"));
            command
                .args(arguments)
                .env("NTFY_AUTH_FILE", lab.path("users.db"))
                .env("NTFY_AUTH_DEFAULT_ACCESS", "read-only")
                .env("NTFY_PASSWORD", "swordfish");
            command
        };
        let process = Running::quietly(&mut ntfy(&["serve", "--listen-http", &address]));
        wait_until("ntfy", || std::net::TcpStream::connect(&address));
        lab.run(&mut ntfy(&["user", "add", "--role=admin", "me"]))
            .succeeded();
        let made = lab.run(&mut ntfy(&["token", "add", "me"]));
        let words = format!("{} {}", made.out, made.errors);
        let token = words
            .split_whitespace()
            .find(|word| word.starts_with("tk_"));
        Self {
            url: format!("http://{address}/agents"),
            token: token.unwrap().to_owned(),
            _process: process,
        }
    }

    fn messages(&self) -> Vec<Value> {
        let mut answer = http_client()
            .get(format!("{}/json?poll=1", self.url))
            .call()
            .unwrap();
        let lines = answer.body_mut().read_to_string().unwrap();
        let parse = |line| serde_json::from_str(line).unwrap();
        lines.lines().map(parse).collect()
    }
}

#[cfg(target_os = "linux")]
#[test]
fn the_real_ntfy_takes_a_token_and_keeps_every_character() {
    let lab = Lab::default();
    let ntfy = Ntfy::start(&lab);
    let settings = format!("push:\n  share_details: true\n  ntfy_url: {}\n", ntfy.url);
    lab.configure(format!("{settings}  webhook_token: {}", ntfy.token));
    let claude = lab.claude("café & 🏁 #1+2");
    let sampler = lab.serve();
    claude.ask_to_run("echo '{\"é\": 100%}'");
    sampler.wait_for_problem("Alerts do not reach ntfy: it answered 403");

    lab.configure(format!("{settings}  ntfy_token: {}", ntfy.token));
    let message = wait_until("the message", || ntfy.messages().pop().ok_or("none"));
    assert_eq!(message["title"], "café & 🏁 #1+2 needs you");
    assert_eq!(message["message"], "Allow Bash: echo '{\"é\": 100%}'\nmain");
    assert_eq!(message["priority"], 4);
    assert!(test_alert(&sampler).ends_with("Pushed to ntfy."));
}
