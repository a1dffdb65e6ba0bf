//! What the user can have the sampler do, and the toast that answers.

use leptos::prelude::*;
use leptos::task::spawn_local;
use pitlane_shared::{Action, Command, Detail, Reply};
use pitlane_web::caption;

use super::app::{App, Toast};
use super::{json, page};

const TOAST_MS: u32 = 8000;

impl App {
    /// Returns whether it was done. Whatever the sampler says of it is shown.
    async fn post(self, body: Option<String>) -> bool {
        let answer = self.fetch("/api/command", body).await;
        let (is_done, message) = match answer.and_then(|(_, text)| json::read(&text)) {
            Some(Reply::Ok { message }) => (true, message),
            Some(Reply::Error { message }) => (false, message),
            None => (false, "The sampler does not answer.".into()),
        };
        if !message.is_empty() {
            self.tell(message);
        }
        is_done
    }

    pub fn send(self, command: Command) {
        spawn_local(async move { _ = self.post(json::write(&command)).await });
    }

    pub fn act(self, action: Action) {
        spawn_local(async move { _ = self.post(json::write(&action)).await });
    }

    /// Returns once the agent has taken the order, or has not.
    pub async fn order(self, action: Action) -> bool {
        self.post(json::write(&action)).await
    }

    pub fn go_to(self, id: String) {
        self.send(Command::Focus { id: Some(id) });
    }

    pub fn dismiss(self, ids: Vec<String>) {
        let message = match &ids[..] {
            [] => return,
            [id] => {
                let session = untrack(|| self.session(id)).unwrap_or_default();
                format!(
                    "Dismissed “{}”.",
                    caption::isolated(caption::title(&session))
                )
            }
            _ => format!("Dismissed {} sessions.", ids.len()),
        };
        // The board can change before the answer comes, and an undo may follow that at once.
        self.dismissed.write_value().push(ids.clone());
        spawn_local(async move {
            let mut is_any_dismissed = false;
            for id in ids.iter().cloned() {
                is_any_dismissed |= self.post(json::write(&Command::Dismiss { id })).await;
            }
            if !is_any_dismissed {
                self.dismissed.write_value().pop_if(|last| *last == ids);
            } else if self.dismissed.read_value().last() == Some(&ids) {
                self.show_toast(Toast {
                    message,
                    offers_undo: true,
                });
            }
        });
    }

    /// Each call goes one dismissal further back.
    pub fn undo(self) {
        let Some(ids) = self.dismissed.write_value().pop() else {
            return self.tell("There is nothing to undo.".into());
        };
        self.toast.set(Toast::default());
        for id in ids {
            self.act(Action::Restore { id });
        }
    }

    pub async fn detail(self, id: &str) -> Option<Detail> {
        let (status, text) = self.fetch(&format!("/api/sessions/{id}"), None).await?;
        json::read(&text).filter(|_| status == 200)
    }

    pub fn copy(self, command: String) {
        spawn_local(async move {
            // Only a secure page has a clipboard. Elsewhere one click selects the command.
            let is_copied = window().is_secure_context()
                && window()
                    .navigator()
                    .clipboard()
                    .write_text(&command)
                    .await
                    .is_ok();
            let message = if is_copied {
                "Copied."
            } else {
                "This page may not copy: click the command to select it."
            };
            self.tell(message.into());
        });
    }

    pub fn tell(self, message: String) {
        self.show_toast(Toast {
            message,
            offers_undo: false,
        });
    }

    fn show_toast(self, toast: Toast) {
        self.toast.set(toast.clone());
        spawn_local(async move {
            page::sleep(TOAST_MS).await;
            if self.toast.with_untracked(|shown| *shown == toast) {
                self.toast.set(Toast::default());
            }
        });
    }
}
