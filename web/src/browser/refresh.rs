//! Tells the view of a change at once, and of further ones after a pause.

use std::cell::Cell;
use std::rc::Rc;

use leptos::prelude::*;
use leptos::task::spawn_local;

use super::app::App;
use super::page;

const PAUSE_MS: u32 = 60;
const UNFOCUSED_PAUSE_MS: u32 = 500;
/// A hidden page's deltas come in batches, and its title follows this long after the first.
const HIDDEN_DELAY_MS: u32 = 200;

#[derive(Clone, Default)]
pub struct Refresh(Rc<Cell<State>>);

#[derive(Clone, Copy, Default, PartialEq)]
enum State {
    #[default]
    Idle,
    Pausing,
    Owed,
}

impl Refresh {
    pub fn soon(&self, app: App) {
        if self.0.replace(State::Owed) == State::Idle {
            spawn_local(self.clone().repeat_while_owed(app));
        }
    }

    async fn repeat_while_owed(self, app: App) {
        while self.0.replace(State::Pausing) == State::Owed {
            // A browser may run a hidden page's chain of timers only once a minute, so this is the last.
            if !app.is_visible.get_untracked() {
                page::sleep(HIDDEN_DELAY_MS).await;
                show(app);
                break;
            }
            show(app);
            let pause_ms = if page::has_focus() {
                PAUSE_MS
            } else {
                UNFOCUSED_PAUSE_MS
            };
            page::sleep(pause_ms).await;
        }
        self.0.set(State::Idle);
    }
}

fn show(app: App) {
    app.news.notify();
    if app.is_visible.get_untracked() {
        app.board.notify();
    }
}
