//! Plays Claude Code's plugin for answers, from inside a stand-in's process.

use std::sync::mpsc::{self, Receiver, Sender};

use serde_json::{Value, json};

use crate::claude::Claude;
use crate::lab::Lab;
use crate::{PATIENCE, http_client, wait_for, wait_until};

pub const SOCKET: &str = ".local/state/pitlane/agents.sock";

pub struct Plugin {
    pub claude: Claude,
    cwd: String,
    url: String,
    version: u64,
    requests: Vec<Value>,
    /// Each poll has a thread, which passes its instruction on through this.
    sender: Sender<Value>,
    instructions: Receiver<Value>,
}

impl Lab {
    pub fn turn_answering_on(&self) {
        self.cli(&["hooks", "install", "--answer", "claude"])
            .succeeded();
    }

    /// A sampler must be running.
    pub fn plugin(&self, project: &str) -> Plugin {
        let mut claude = self.claude(project);
        wait_for("the agents' socket", || self.path(SOCKET).exists());
        claude
            .process
            .tell(&format!("relay {}", self.path(SOCKET).display()));
        let port: u16 = wait_until("the relay", || {
            self.read(format!("{project}/relay-port")).parse()
        });
        let (sender, instructions) = mpsc::channel();
        let mut plugin = Plugin {
            claude,
            cwd: self.path(project).display().to_string(),
            url: format!("http://127.0.0.1:{port}/line"),
            version: 0,
            requests: Vec::new(),
            sender,
            instructions,
        };
        plugin.report(json!([]));
        plugin
    }
}

/// `None` if the poll ends with no instruction.
fn poll(url: &str, body: &Value) -> Option<Value> {
    let mut response = http_client().post(url).send(body.to_string()).ok()?;
    let reply = response.body_mut().read_to_string().ok()?;
    let reply: Value = serde_json::from_str(&reply).unwrap();
    reply["instructions"].get(0).cloned()
}

impl Plugin {
    /// Tells the sampler of its requests and these `outcomes`, and polls for an instruction.
    pub fn report(&mut self, outcomes: Value) {
        self.version += 1;
        let report = json!({"requests": self.requests, "outcomes": outcomes});
        let body =
            json!({"agent": "claude", "name": "line", "version": self.version, "report": report});
        let url = self.url.clone();
        let sender = self.sender.clone();
        std::thread::spawn(move || {
            if let Some(instruction) = poll(&url, &body) {
                // The test may be over by now.
                let _ = sender.send(instruction);
            }
        });
    }

    /// Its dialog is up, in place of any other.
    pub fn ask(&mut self, tool: &str, input: Value) {
        let rule = json!({
            "type": "addRules",
            "rules": [{"toolName": tool}],
            "behavior": "allow",
            "destination": "session",
        });
        let request = json!({
            "tool_name": tool,
            "tool_input": input,
            "cwd": self.cwd,
            "permission_suggestions": [rule],
        });
        self.requests = vec![json!({"key": format!("key-{}", self.version), "request": request})];
        self.claude.set_status("waiting");
        self.report(json!([]));
    }

    pub fn ask_to_run(&mut self, command: &str) {
        self.ask("Bash", json!({"command": command}));
    }

    /// As when it is answered in the terminal.
    pub fn withdraw(&mut self) {
        self.requests.clear();
        self.claude.set_status("busy");
        self.report(json!([]));
    }

    /// The next instruction, which it has yet to carry out.
    #[track_caller]
    pub fn receive(&mut self) -> Value {
        let instruction = self
            .instructions
            .recv_timeout(PATIENCE)
            .expect("no instruction came");
        self.report(json!([]));
        instruction
    }

    pub fn has_instruction(&self) -> bool {
        self.instructions.try_recv().is_ok()
    }

    /// As the real one does, it takes only the first answer to a request.
    pub fn carry_out(&mut self, instruction: &Value) {
        let is_open = self
            .requests
            .iter()
            .any(|request| request["key"] == instruction["key"]);
        let is_late = instruction["type"] == "answer" && !is_open;
        if is_open {
            self.requests.clear();
            self.claude.set_status("busy");
        }
        let error = is_late.then_some("it has been answered already");
        self.report(json!([{"number": instruction["number"], "error": error}]));
    }

    #[track_caller]
    pub fn obey(&mut self) -> Value {
        let instruction = self.receive();
        self.carry_out(&instruction);
        instruction
    }
}
