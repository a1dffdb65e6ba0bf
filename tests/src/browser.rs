//! Headless Chromium, through the few DevTools commands that the tests need.

use std::path::{Path, PathBuf};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};

use crate::lab::{Lab, fetched};
use crate::process::Running;
use crate::sampler::Sampler;
use crate::socket::Socket;
use crate::{PATIENCE, wait_for_value, wait_to_see, wait_until};

/// The browser's reports of a request that met no sampler, or one that went meanwhile.
/// Many tests stop theirs, and most drop it before the browser.
const LOST_CONNECTIONS: [&str; 6] = [
    "net::ERR_CONNECTION_",
    "net::ERR_EMPTY_RESPONSE",
    "net::ERR_INCOMPLETE_CHUNKED_ENCODING",
    "net::ERR_CONTENT_LENGTH_MISMATCH",
    "net::ERR_SOCKET_NOT_CONNECTED",
    "Connection closed before receiving a handshake response",
];

const USUAL_FLAGS: [&str; 12] = [
    "--headless",
    "--disable-gpu",
    "--remote-debugging-port=0",
    "--no-first-run",
    "--mute-audio",
    "--disable-quic",
    "--use-mock-keychain",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-extensions",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",
];

pub struct Browser {
    socket: Socket,
    last_id: u64,
    session: Value,
    /// Console errors and exceptions. Any that are left fail the test.
    pub errors: Vec<String>,
    /// Errors with one of these in them are what the test set out to cause.
    expected_errors: Vec<&'static str>,
    pub process: Running,
}

fn find_chromium() -> Option<PathBuf> {
    let names = [
        "chromium",
        "chromium-browser",
        "google-chrome",
        "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
    ];
    let path = std::env::var_os("PATH").unwrap_or_default();
    let on_path = std::env::split_paths(&path)
        .flat_map(|folder| names.map(|name| folder.join(name)))
        .find(|path| path.is_file());
    std::env::var_os("CHROME").map(PathBuf::from).or(on_path)
}

fn launch(lab: &Lab, profile: &Path, flags: &[&str]) -> Running {
    let chromium =
        find_chromium().expect("there is no Chromium: run `cargo xtask test`, or set CHROME");
    let mut command = lab.uncapped_command(chromium);
    command.args(USUAL_FLAGS);
    command.arg(format!("--user-data-dir={}", profile.display()));
    if rustix::process::geteuid().is_root() {
        command.arg("--no-sandbox");
    }
    Running::quietly(command.args(flags).arg("about:blank"))
}

/// The script of axe-core, which checks a page's accessibility.
pub fn axe_script() -> String {
    std::fs::read_to_string(fetched("axe/node_modules/axe-core/axe.min.js")).unwrap()
}

impl Browser {
    pub fn start(lab: &Lab) -> Self {
        Self::start_with(lab, &[])
    }

    pub fn start_with(lab: &Lab, flags: &[&str]) -> Self {
        let profile = lab.folder("chromium");
        // An earlier browser's.
        let _ = std::fs::remove_file(profile.join("DevToolsActivePort"));
        let process = launch(lab, &profile, flags);
        let url = wait_until("Chromium to listen", || {
            lab.read(profile.join("DevToolsActivePort"))
                .split_once('\n')
                .map(|(port, path)| format!("ws://127.0.0.1:{port}{path}"))
                .ok_or("no port yet")
        });
        let mut browser = Self {
            socket: Socket::open(&url, &[]).unwrap(),
            last_id: 0,
            session: Value::Null,
            errors: Vec::new(),
            expected_errors: LOST_CONNECTIONS.to_vec(),
            process,
        };
        let page = wait_until("a tab", || {
            let targets = browser.call("Target.getTargets", json!({}));
            targets["targetInfos"]
                .as_array()
                .unwrap()
                .iter()
                .find(|target| target["type"] == "page")
                .cloned()
                .ok_or("none")
        });
        let target = json!({"targetId": page["targetId"], "flatten": true});
        browser.session = browser.call("Target.attachToTarget", target)["sessionId"].take();
        for method in ["Page.enable", "Runtime.enable", "Log.enable"] {
            browser.call(method, json!({}));
        }
        browser.resize(1600, 900, 1.0);
        browser.prefer(&[("prefers-color-scheme", "dark")]);
        browser
    }

    /// The dashboard, once it is connected.
    pub fn on(lab: &Lab, sampler: &Sampler) -> Self {
        let mut browser = Self::start(lab);
        browser.visit(&format!(
            "http://{}/#token={}",
            sampler.address, sampler.token
        ));
        browser.wait_for("['Live', 'Demo'].includes(document.querySelector('.link')?.textContent)");
        browser
    }

    pub fn call(&mut self, method: &str, params: Value) -> Value {
        self.last_id += 1;
        let mut request = json!({"id": self.last_id, "method": method, "params": params});
        if !self.session.is_null() {
            request["sessionId"] = self.session.clone();
        }
        self.socket.send(request.to_string());
        loop {
            let text = self
                .socket
                .receive(2 * PATIENCE)
                .expect("Chromium gave no answer");
            let mut message: Value = serde_json::from_str(&text).unwrap();
            let event = message["method"].as_str().unwrap_or_default();
            let details = &message["params"];
            if event == "Runtime.exceptionThrown"
                || details["type"] == "error"
                || details["entry"]["level"] == "error"
            {
                self.errors.push(details.to_string());
            }
            if message["id"] == self.last_id {
                return if message["error"].is_null() {
                    message["result"].take()
                } else {
                    json!({"exceptionDetails": message["error"]})
                };
            }
        }
    }

    /// Holds for the whole test, since the browser reports a failed request when it likes.
    pub fn expect_errors_with(&mut self, text: &'static str) {
        self.expected_errors.push(text);
    }

    pub fn visit(&mut self, url: &str) {
        self.call("Page.navigate", json!({"url": url}));
    }

    /// A script's value, or what it threw.
    pub fn run(&mut self, script: &str) -> Value {
        let mut answer = self.call(
            "Runtime.evaluate",
            json!({"expression": script, "returnByValue": true, "awaitPromise": true}),
        );
        if answer["exceptionDetails"].is_null() {
            answer["result"]["value"].take()
        } else {
            answer["exceptionDetails"].take()
        }
    }

    #[track_caller]
    pub fn wait_for(&mut self, condition: &str) {
        wait_for_value(condition, || self.run(condition), |value| *value == true);
    }

    pub fn texts(&mut self, selector: &str) -> Vec<String> {
        serde_json::from_value(self.run(&format!(
            "[...document.querySelectorAll({})].map(e => e.textContent)",
            json!(selector)
        )))
        .unwrap_or_default()
    }

    #[track_caller]
    pub fn wait_for_texts(&mut self, selector: &str, expected: &[&str]) {
        wait_to_see(expected, || self.texts(selector));
    }

    pub fn resize(&mut self, width: u32, height: u32, pixel_ratio: f64) {
        self.call(
            "Emulation.setDeviceMetricsOverride",
            json!({
                "width": width,
                "height": height,
                "deviceScaleFactor": pixel_ratio,
                "mobile": false,
            }),
        );
    }

    /// Minimises the window, or brings it back.
    pub fn set_hidden(&mut self, is_hidden: bool) {
        let window = self.call("Browser.getWindowForTarget", json!({}))["windowId"].clone();
        let state = if is_hidden { "minimized" } else { "normal" };
        self.call(
            "Browser.setWindowBounds",
            json!({"windowId": window, "bounds": {"windowState": state}}),
        );
        self.wait_for(&format!("document.hidden == {is_hidden}"));
    }

    /// Sets media features, such as `prefers-color-scheme`.
    pub fn prefer(&mut self, features: &[(&str, &str)]) {
        let features: Vec<Value> = features
            .iter()
            .map(|(name, value)| json!({"name": name, "value": value}))
            .collect();
        self.call("Emulation.setEmulatedMedia", json!({"features": features}));
    }

    pub fn press(&mut self, key: &str) {
        let (code, text) = match key {
            "Enter" => (13, "\r"),
            "Escape" => (27, ""),
            _ => (0, if key.chars().count() == 1 { key } else { "" }),
        };
        for kind in ["keyDown", "keyUp"] {
            self.call(
                "Input.dispatchKeyEvent",
                json!({"type": kind, "key": key, "text": text, "windowsVirtualKeyCode": code}),
            );
        }
    }

    /// Into whatever has the focus.
    pub fn type_text(&mut self, text: &str) {
        self.call("Input.insertText", json!({"text": text}));
    }

    pub fn type_into(&mut self, selector: &str, text: &str) {
        self.click(selector, "");
        self.type_text(text);
    }

    pub fn point_at(&mut self, x: f64, y: f64) {
        self.call(
            "Input.dispatchMouseEvent",
            json!({"type": "mouseMoved", "x": x, "y": y}),
        );
    }

    /// Clicks the first element of `selector` whose text has `text` in it.
    #[track_caller]
    pub fn click(&mut self, selector: &str, text: &str) {
        // A list that is held still under the pointer catches up.
        self.point_at(0.0, 0.0);
        let place = self.aim_at(selector, text);
        self.click_at(place, 1);
    }

    /// Clicks a button once it takes a click, wherever in its dialog it is.
    #[track_caller]
    pub fn press_button(&mut self, within: &str, label: &str) {
        let button = format!(
            "[...document.querySelectorAll('{within} button:enabled')]\
             .find(button => button.textContent == {})",
            json!(label)
        );
        self.wait_for(&format!("!!{button}"));
        self.run(&format!(
            "{button}.scrollIntoView({{block: 'nearest'}}); {button}.id = 'aimed-at'"
        ));
        self.click("#aimed-at", label);
        self.run("document.querySelector('#aimed-at')?.removeAttribute('id')");
    }

    /// Moves the pointer to the element that `click` would take, and returns where that is.
    #[track_caller]
    pub fn aim_at(&mut self, selector: &str, text: &str) -> (f64, f64) {
        let find = format!(
            "[...document.querySelectorAll({})].find(e => e.textContent.includes({}))\
             .getBoundingClientRect().toJSON()",
            json!(selector),
            json!(text)
        );
        let is_shown = |area: &Value| area["width"].as_f64() > Some(0.0);
        let area = wait_for_value(&find, || self.run(&find), is_shown);
        let middle = |start: &str, length: &str| {
            area[start].as_f64().unwrap() + area[length].as_f64().unwrap() / 2.0
        };
        let x = middle("x", "width");
        let y = middle("y", "height");
        self.point_at(x, y);
        (x, y)
    }

    /// The second click of a double one has the `count` 2.
    pub fn click_at(&mut self, (x, y): (f64, f64), count: u32) {
        for kind in ["mousePressed", "mouseReleased"] {
            self.call(
                "Input.dispatchMouseEvent",
                json!({"type": kind, "x": x, "y": y, "button": "left", "clickCount": count}),
            );
        }
    }

    #[track_caller]
    pub fn assert_accessible(&mut self) {
        const VIOLATIONS: &str = "axe.run({preload: false}).then(found => found.violations.map(
            fault => fault.id + ': ' + fault.nodes.map(node => node.html + node.failureSummary)))";
        self.run(&axe_script());
        // Rows overlap for a moment as they change places.
        wait_to_see(json!([]), || self.run(VIOLATIONS));
    }

    /// As PNG.
    pub fn screenshot(&mut self) -> Vec<u8> {
        let shot = self.call("Page.captureScreenshot", json!({}));
        BASE64_STANDARD
            .decode(shot["data"].as_str().unwrap())
            .unwrap()
    }
}

/// A session can leave while the page asks for its details. The browser logs that refusal.
fn is_late_detail(error: &str) -> bool {
    error.contains("status of 404") && error.contains("/api/sessions/")
}

impl Drop for Browser {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            // A call takes in the errors that have come since the last one.
            self.run("0");
            let expected = &self.expected_errors;
            self.errors
                .retain(|error| !expected.iter().any(|text| error.contains(text)));
            self.errors.retain(|error| !is_late_detail(error));
            assert!(
                self.errors.is_empty(),
                "the console has errors: {:#?}",
                self.errors
            );
            // In good order, or its helpers would go on writing to a home that is being deleted.
            self.socket
                .send(json!({"id": 0, "method": "Browser.close"}).to_string());
            self.process.exit_code();
        }
    }
}
