//! A paired device, as a program.

use pitlane_shared::{Request, Session};
use serde_json::{Value, json};

#[cfg(unix)]
use crate::browser::Browser;
use crate::lab::Lab;
use crate::sampler::{Response, Sampler};

pub struct Device {
    pub key: String,
}

impl Lab {
    /// What `pitlane pair --json` prints.
    pub fn invitation(&self, flags: &[&str]) -> Value {
        serde_json::from_str(&self.cli(&[&["pair", "--json"], flags].concat()).succeeded()).unwrap()
    }

    pub fn pair(&self, sampler: &Sampler, name: &str, flags: &[&str]) -> Device {
        Device::redeem(sampler, &self.invitation(flags)["code"], name)
    }
}

impl Device {
    pub fn redeem(sampler: &Sampler, code: &Value, name: &str) -> Self {
        let reply = sampler.offer_code(code, name).json();
        let key = reply["key"].as_str().unwrap_or_else(|| panic!("{reply}"));
        Self { key: key.into() }
    }

    pub fn request(&self, sampler: &Sampler, method: &str, path: &str, body: &[u8]) -> Response {
        sampler.request(
            method,
            path,
            &[("authorization", &format!("Bearer {}", self.key))],
            body,
        )
    }

    pub fn command(&self, sampler: &Sampler, command: Value) -> Response {
        self.request(
            sampler,
            "POST",
            "/api/command",
            command.to_string().as_bytes(),
        )
    }
}

pub fn answer(request: &Request, decision: &str) -> Value {
    json!({"type": "answer", "request": request.id, "decision": decision})
}

impl Sampler {
    pub fn offer_code(&self, code: &Value, name: &str) -> Response {
        let body = json!({"code": code, "name": name}).to_string();
        self.request("POST", "/api/pair", &[], body.as_bytes())
    }

    /// The first request that can be answered, with its session.
    #[track_caller]
    pub fn wait_for_offer(&self) -> (Session, Request) {
        let offered = |session: &Session| {
            session
                .requests
                .iter()
                .find(|request| !request.answers.is_empty())
                .cloned()
        };
        let session = self.wait_for_session("an offer", |session| offered(session).is_some());
        let request = offered(&session).unwrap();
        (session, request)
    }
}

#[cfg(unix)]
impl Browser {
    /// The dashboard, with a full key and no token.
    pub fn paired(lab: &Lab) -> Self {
        let mut browser = Self::start(lab);
        browser.visit(lab.invitation(&[])["link"].as_str().unwrap());
        browser.wait_for_texts(".link", &["Live"]);
        browser
    }
}
