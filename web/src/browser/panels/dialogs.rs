//! Alerts, sound, answers and the like, in the browser's own modal dialog.

use leptos::html;
use leptos::prelude::*;
use leptos::task::spawn_local;
use pitlane_shared::{Action, Command, Switch, words};
use pitlane_web::caption;
use pitlane_web::cues::Cue;
use web_sys::{Notification, NotificationPermission};

use super::{answer, button, phone, reply, switch};
use crate::browser::app::{App, Dialog, Toast};
use crate::browser::reactive::{effect, flag, handler, text, when};
use crate::browser::{announcer, keys, page};

pub fn dialogs(app: App) -> impl IntoView {
    let element = NodeRef::<html::Dialog>::new();
    effect(move || match (element.get(), app.dialog.get()) {
        (Some(element), Some(_)) if !element.open() => drop(element.show_modal()),
        (Some(element), None) => element.close(),
        _ => {}
    });
    let is_for_an_agent = move || matches!(app.dialog.get(), Some(Dialog::Answer | Dialog::Reply));
    let title = text(move || match app.dialog.get() {
        None => String::new(),
        Some(Dialog::Alerts) => "Alerts".into(),
        Some(Dialog::Sound) => "Sound".into(),
        Some(Dialog::Privacy) => "Privacy".into(),
        Some(Dialog::Help) => "Keys".into(),
        Some(Dialog::Phone) => "Phone".into(),
        Some(Dialog::Answer | Dialog::Reply) => {
            let session = app
                .session(&app.addressee.read().session)
                .unwrap_or_default();
            format!(
                "#{} {}",
                session.number,
                caption::isolated(caption::title(&session))
            )
        }
    });
    // What was said before it opened is about something else.
    effect(move || {
        if is_for_an_agent() {
            app.toast.set(Toast::default());
        }
    });
    let shown = move |dialog, content: fn(App) -> AnyView| {
        when(
            move || app.dialog.get() == Some(dialog),
            move || content(app),
        )
    };
    // The dialog itself is hit only through its backdrop. A stray click must not lose an answer's words.
    let click = move |event: web_sys::MouseEvent| {
        if event.target() == element.get_untracked().map(Into::into) && !untrack(is_for_an_agent) {
            app.dialog.set(None);
        }
    };
    view! {
        <dialog node_ref=element aria-label=title class:wide=flag(is_for_an_agent) on:close=move |_: web_sys::Event| app.dialog.set(None) on:click=handler(click)>
            <div>
                <div class="heading">
                    <h2>{title}</h2>
                    <button type="button" class="plain" aria-label="Close" on:click=handler(move |_| app.dialog.set(None))>"✕"</button>
                </div>
                {[shown(Dialog::Alerts, alerts), shown(Dialog::Sound, sound), shown(Dialog::Privacy, privacy), shown(Dialog::Help, help)]}
                {[shown(Dialog::Phone, phone::dialog), shown(Dialog::Answer, answer::dialog), shown(Dialog::Reply, reply::dialog)]}
                <p class="outcome" role="status">{text(move || app.toast.read().message.clone())}</p>
            </div>
        </dialog>
    }
}

fn alerts(app: App) -> AnyView {
    let settings = Memo::new(move |_| app.board.read().alerts.clone());
    let toggle = move |(which, label)| {
        switch(
            label,
            move || settings.read().is_on(which),
            move |on| app.send(Command::SetSwitch { switch: which, on }),
        )
    };
    let snooze = move |(minutes, label): (u32, &'static str)| {
        button(
            "quiet",
            move || label.into(),
            move || app.send(Command::Snooze { minutes }),
        )
    };
    let threshold = move || settings.read().threshold_ms as f64 / 1000.0;
    let set_threshold = move |event| {
        let input: web_sys::HtmlInputElement = event_target(&event);
        let seconds = input.value_as_number();
        // It shows what is in force, so it changes only when that does.
        input.set_value_as_number(untrack(threshold));
        if (0.0..=86_400.0).contains(&seconds) {
            app.send(Command::SetThreshold {
                ms: (seconds * 1000.0) as u32,
            });
        } else {
            app.tell("The threshold must be a number from 0 to 86,400 seconds.".into());
        }
    };
    let snoozed = text(move || {
        settings
            .read()
            .snoozed_until
            .map(|until| format!("Snoozed for {}", words::duration(until - app.ticking_now())))
            .unwrap_or("Snooze".into())
    });
    let causes = [
        (Switch::Done, "A turn finishes"),
        (Switch::NeedsYou, "An agent needs you"),
        (Switch::Error, "A turn fails"),
        (Switch::Crash, "An agent dies"),
        (Switch::Stall, "An agent stalls"),
        (Switch::ContextFull, "A context is nearly full"),
    ];
    view! {
        {toggle((Switch::Enabled, "Alert me when its terminal is in the background"))}
        <h3>"When"</h3>
        <div class="columns">{causes.map(toggle)}</div>
        <label class="entry-line">
            "Skip turns shorter than"
            <input type="number" min="0" max="86400" step="any" prop:value=threshold on:change=handler(set_threshold) />
            "seconds"
        </label>
        <h3>"How"</h3>
        {[(Switch::Beep, "Ring the terminal's bell"), (Switch::BringToFront, "Raise the terminal when a turn finishes")].map(toggle)}
        {when(|| announcer::permission().is_some(), move || browser_notifications(app))}
        <h3>{snoozed}</h3>
        <p class="entry-line">
            {[(15, "15 minutes"), (60, "1 hour"), (480, "8 hours")].map(snooze)}
            {when(move || settings.read().snoozed_until.is_some(), move || snooze((0, "Wake")))}
        </p>
        <p class="entry-line">{button("go", || "Send a test".into(), move || app.send(Command::TestAlert))}</p>
    }
    .into_any()
}

fn browser_notifications(app: App) -> AnyView {
    let is_granted = || announcer::permission() == Some(NotificationPermission::Granted);
    let is_on = RwSignal::new(is_granted() && page::remembered("notify").as_deref() == Some("on"));
    let set = move |is_wanted: bool| {
        is_on.set(is_wanted);
        spawn_local(async move {
            if is_wanted && let Ok(asked) = Notification::request_permission() {
                let _ = asked.await;
            }
            if is_wanted && !is_granted() {
                app.tell("The browser blocks this page's notifications.".into());
            }
            page::remember(
                "notify",
                if is_wanted && is_granted() {
                    "on"
                } else {
                    "off"
                },
            );
            is_on.try_set(is_wanted && is_granted());
        });
    };
    switch(
        "Notify from this browser if the sampler has no desktop",
        move || is_on.get(),
        set,
    )
}

fn sound(app: App) -> AnyView {
    let choices = app.sound.choices;
    let cue = move |cue: Cue| {
        let label = [
            "An engine when churning starts",
            "A chime when an agent needs you or is in trouble",
            "A flag when a turn finishes",
        ][cue as usize];
        switch(
            label,
            move || choices.read().cues[cue as usize],
            move |on| {
                choices.write().cues[cue as usize] = on;
                app.sound.cue(cue);
            },
        )
    };
    let set_volume = move |event| {
        choices.write().volume = event_target_value(&event).parse().unwrap_or(0);
        if choices.read_untracked().is_on {
            app.sound.play(Cue::Chime);
        }
    };
    view! {
        {switch("Play sounds", move || choices.read().is_on, move |_| app.sound.toggle())}
        <label class="entry-line">"Volume" <input type="range" min="0" max="100" prop:value=move || choices.read().volume on:change=handler(set_volume) /></label>
        {Cue::ALL.map(cue)}
    }
    .into_any()
}

fn privacy(app: App) -> AnyView {
    view! {
        {switch("Hide titles, prompts, replies, commands and paths", move || app.board.read().privacy, move |on| app.act(Action::SetPrivacy { on }))}
        <p class="why">
            "It holds for every dashboard, the terminal and alerts. Agents can reach this page too, so only a paired device or "
            <code>"pitlane privacy off"</code>" turns it off again."
        </p>
    }
    .into_any()
}

fn help(_: App) -> AnyView {
    let rows: Vec<_> = keys::HELP
        .iter()
        .map(|&(key, meaning)| view! { <dt><kbd>{key}</kbd></dt><dd>{meaning}</dd> })
        .collect();
    view! {
        <dl class="keys">{rows}</dl>
        <p class="why">"A car's nose marks how full its context is. "<a href="/?view=mascot" target="_blank">"The mascot alone"</a>" fits a corner of the screen."</p>
    }
    .into_any()
}
