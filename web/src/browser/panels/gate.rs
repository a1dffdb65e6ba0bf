//! What stands in for the race: the way in, or what is being watched.

use leptos::prelude::*;

use crate::browser::app::{App, Link};
use crate::browser::reactive::{handler, part, text, when};
use crate::browser::{pairing, token};

pub fn gate(app: App) -> impl IntoView {
    let is_live = move || app.link.get() == Link::Live;
    let is_empty = move || app.board.read().sessions.is_empty();
    let no_match = || {
        view! { <div class="gate"><h2>"No session matches the filter"</h2><p>"Esc clears it."</p></div> }.into_any()
    };
    [
        when(move || app.link.get() == Link::Locked, move || locked(app)),
        when(move || is_live() && is_empty(), move || first_run(app)),
        when(
            move || is_live() && !is_empty() && app.lineup.read().lanes.is_empty(),
            no_match,
        ),
    ]
}

fn locked(app: App) -> AnyView {
    let typed = RwSignal::new(String::new());
    let submit = move |event: leptos::ev::SubmitEvent| {
        event.prevent_default();
        let text = typed.get_untracked();
        match text.split_once("#pair=").map(|(_, code)| code.to_owned()) {
            Some(code) => {
                leptos::task::spawn_local(async move { pairing::redeem(app, &code).await })
            }
            None => token::offer(app, &text),
        }
    };
    let verdict = move || {
        if pairing::key().is_some() {
            "The sampler does not take this device's key"
        } else if app.token.read().is_empty() {
            "This page needs the token"
        } else {
            "The sampler does not take this token"
        }
    };
    view! {
        <form class="gate" on:submit=submit>
            <h2>{text(move || verdict().into())}</h2>
            <p>"Run "<code>"pitlane open"</code>" on the sampler's machine, or paste what "<code>"pitlane token"</code>" prints, or the link from "<code>"pitlane pair"</code>"."</p>
            <p class="entry-line">
                <input type="password" aria-label="Token" autocomplete="off" on:input=handler(move |event| typed.set(event_target_value(&event))) />
                <button class="go">"Open"</button>
            </p>
        </form>
    }
    .into_any()
}

fn first_run(app: App) -> AnyView {
    let folders = Memo::new(move |_| app.board.read().health.folders.clone());
    let list = move || {
        let item = |folder: pitlane_shared::WatchedFolder| {
            view! { <li data-agent=folder.agent_id style=("--livery", folder.livery.colour())><b>{folder.agent_title}</b><code>{folder.path}</code><span>"watching"</span></li> }
        };
        let installed = folders.get().into_iter().filter(|folder| folder.exists);
        installed.map(item).collect::<Vec<_>>()
    };
    view! {
        <div class="gate">
            <h2>"The grid is empty"</h2>
            <p>"Start an agent in any terminal and its car will line up here. There is nothing to set up."</p>
            <ul class="folders">{part(list)}</ul>
            <p><code>"pitlane demo"</code>" shows a full race, and "<code>"pitlane doctor"</code>" finds an agent that is missing."</p>
        </div>
    }
    .into_any()
}
