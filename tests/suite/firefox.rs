//! The dashboard in Firefox, through WebDriver BiDi.

use pitlane_tests::browser::axe_script;
use pitlane_tests::lab::Lab;
use pitlane_tests::process::Running;
use pitlane_tests::socket::Socket;
use pitlane_tests::{PATIENCE, wait_to_see, wait_until};
use serde_json::{Value, json};

struct Firefox {
    socket: Socket,
    tab: Value,
    errors: Vec<Value>,
    process: Running,
}

impl Firefox {
    fn start(lab: &Lab) -> Self {
        // A proxy that is not there keeps it off every address but loopback.
        let preferences = [
            ("type", "1"),
            ("http", "'127.0.0.1'"),
            ("http_port", "9"),
            ("ssl", "'127.0.0.1'"),
            ("ssl_port", "9"),
        ];
        let preferences = preferences
            .map(|(name, value)| format!("user_pref('network.proxy.{name}', {value});\n"));
        lab.write("firefox/user.js", preferences.concat());
        let script = "exec $(command -v firefox-esr || echo firefox) \
             --headless --remote-debugging-port 0 --profile firefox";
        let process = Running::quietly(lab.uncapped_command("sh").args(["-c", script]));
        let server: Value = wait_until("Firefox to listen", || {
            serde_json::from_str(&lab.read("firefox/WebDriverBiDiServer.json"))
        });
        let socket = Socket::open(
            &format!("ws://127.0.0.1:{}/session", server["ws_port"]),
            &[],
        )
        .unwrap();
        let mut firefox = Self {
            socket,
            tab: Value::Null,
            errors: Vec::new(),
            process,
        };
        firefox.call("session.new", json!({"capabilities": {}}));
        firefox.tab =
            firefox.call("browsingContext.create", json!({"type": "tab"}))["context"].take();
        firefox.call(
            "session.subscribe",
            json!({"events": ["log.entryAdded"], "contexts": [firefox.tab]}),
        );
        firefox
    }

    fn call(&mut self, method: &str, params: Value) -> Value {
        self.socket
            .send(json!({"id": 1, "method": method, "params": params}).to_string());
        loop {
            let mut message: Value =
                serde_json::from_str(&self.socket.receive(2 * PATIENCE).unwrap()).unwrap();
            assert_ne!(message["type"], "error", "{message}");
            if message["id"] == 1 {
                return message["result"].take();
            }
            if message["params"]["level"] == "error" {
                self.errors.push(message);
            }
        }
    }

    fn run(&mut self, script: &str) -> Value {
        let request =
            json!({"expression": script, "target": {"context": self.tab}, "awaitPromise": true});
        self.call("script.evaluate", request)["result"]["value"].take()
    }

    fn press(&mut self, key: &str) {
        let strokes = ["keyDown", "keyUp"].map(|stroke| json!({"type": stroke, "value": key}));
        let actions = json!([{"type": "key", "id": "keys", "actions": strokes}]);
        self.call(
            "input.performActions",
            json!({"context": self.tab, "actions": actions}),
        );
    }

    #[track_caller]
    fn wait_for_text(&mut self, selector: &str, text: &str) {
        wait_to_see(text, || {
            self.run(&format!(
                "document.querySelector('{selector}')?.textContent"
            ))
        });
    }
}

#[test]
fn firefox_draws_the_race_and_takes_the_keyboard() {
    const HAS_A_CAR: &str = "(canvas => canvas.getContext('2d')\
         .getImageData(0, 0, canvas.width, canvas.height).data.some(byte => byte > 0))\
         (document.querySelector('.cars'))";
    let lab = Lab::default();
    let claude = lab.claude("app");
    let sampler = lab.serve();
    let mut firefox = Firefox::start(&lab);
    let url = format!("http://{}/#token={}", sampler.address, sampler.token);
    firefox.call(
        "browsingContext.navigate",
        json!({"context": firefox.tab, "url": url}),
    );
    firefox.wait_for_text(".row .state", "Idle");
    claude.begin_turn();
    claude.ask_to_run("make\nmake install");
    firefox.wait_for_text(".said bdi", "make\nmake install");
    wait_to_see(true, || firefox.run(HAS_A_CAR));

    firefox.run(&axe_script());
    for (width, height) in [(1280, 800), (360, 740)] {
        firefox.call(
            "browsingContext.setViewport",
            json!({"context": firefox.tab, "viewport": {"width": width, "height": height}}),
        );
        wait_to_see(true, || {
            firefox.run("document.documentElement.scrollWidth <= innerWidth")
        });
        wait_to_see("", || {
            firefox.run(
                "axe.run({preload: false})\
                 .then(found => found.violations.map(fault => fault.id).join())",
            )
        });
    }

    claude.log.result();
    claude.end_turn(1000);
    firefox.wait_for_text(".row .state", "Done");
    firefox.press("w");
    firefox.press("d");
    firefox.wait_for_text(".undo", "Undo");
    firefox.wait_for_text(".row .state", "Idle");
    firefox.press("u");
    firefox.wait_for_text(".said bdi", "a secret reply");
    assert_eq!(firefox.errors, [] as [Value; 0]);
    // In good order, or its helpers would go on writing to a home that is being deleted.
    firefox.call("browser.close", json!({}));
    firefox.process.exit_code();
}
