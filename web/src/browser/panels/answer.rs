//! The dialog that shows one request whole, with its answers below it.

use leptos::prelude::*;
use leptos::task::spawn_local;
use pitlane_shared::{Action, Answer, Decision, Question, RequestKind, Terms, WholeRequest, words};
use pitlane_web::answer::{self, Draft};

use super::{button, order_button};
use crate::browser::app::{Addressee, App};
use crate::browser::reactive::{effect, handler, part, text};

pub fn dialog(app: App) -> AnyView {
    let Addressee { session, request } = app.addressee.get_untracked();
    let id = StoredValue::new(session);
    // Any change to a request gives it a new id, so this one is never shown with other words.
    let open = Memo::new(move |_| {
        let board = app.board.read();
        let requests = &board.session(&id.read_value())?.requests;
        requests.iter().find(|open| open.id == request).cloned()
    });
    let whole = RwSignal::new(None);
    effect(move || {
        whole.set(None);
        let Some(asked) = open.get() else {
            return app.dialog.set(None);
        };
        spawn_local(async move {
            let detail = app.detail(&id.get_value()).await.unwrap_or_default();
            if open.try_get_untracked().flatten().as_ref() == Some(&asked) {
                whole.set(
                    detail
                        .requests
                        .into_iter()
                        .find(|whole| whole.request == asked),
                );
            }
        });
    });
    part(move || {
        whole
            .get()
            .map(|whole| untrack(|| form(app, id.get_value(), whole)))
    })
}

fn form(app: App, session: String, whole: WholeRequest) -> AnyView {
    let WholeRequest {
        request,
        input,
        terms,
        why_unanswerable,
    } = whole;
    let kind = request.kind;
    let terms = terms.unwrap_or_default();
    let drafts = RwSignal::new(vec![Draft::default(); terms.questions.len()]);
    let reason = RwSignal::new(String::new());
    let decide = |decision: Decision, class| {
        let id = request.id.clone();
        let questions = terms.questions.clone();
        let order = Signal::derive(move || {
            let is_denial = decision == Decision::Deny;
            let answers = if is_denial {
                None
            } else {
                Some(answer::answers(&questions, &drafts.read())?)
            };
            let message = is_denial.then(|| reason.get());
            Some(Action::Answer(Answer {
                request: id.clone(),
                decision,
                message,
                answers,
            }))
        });
        let label = answer::button_label(kind, decision);
        request
            .offers(decision)
            .then(|| order_button(app, None, class, label, order))
    };
    let always = decide(Decision::AllowAlways, "quiet").map(|always| {
        view! { <p class="entry-line">{always}<span class="grant">{terms.always.clone()}</span></p> }
    });
    let reason_box = terms.denial_takes_reason.then(|| {
        let label = if kind == RequestKind::Plan { "What to change (optional)" } else { "Why not (optional)" };
        view! { <input type="text" aria-label=label placeholder=label on:input=handler(move |event| reason.set(event_target_value(&event))) /> }
    });
    let asked = if terms.questions.is_empty() {
        vec![
            conditions(&terms),
            whole_input(input.unwrap_or_default(), kind, terms.is_diff),
        ]
    } else {
        let questions = terms.questions.iter().cloned().enumerate();
        questions
            .map(|(place, asked)| question(asked, place, drafts))
            .collect()
    };
    view! {
        <h3>{words::reason(kind, request.tool.as_deref())}</h3>
        {asked}
        <p class="remark">{why_unanswerable}</p>
        <p class="entry-line">{decide(Decision::Allow, "go")}{button("quiet", || "Go there".into(), move || app.go_to(session.clone()))}</p>
        {always}
        <p class="entry-line">{decide(Decision::Deny, "quiet")}{reason_box}</p>
        <p class="remark">{terms.denial.clone()}</p>
    }
    .into_any()
}

fn conditions(terms: &Terms) -> AnyView {
    let row =
        |(name, value): (String, String)| view! { <dt>{name}</dt><dd class="command">{value}</dd> };
    let rows: Vec<_> = answer::conditions(terms).into_iter().map(row).collect();
    view! { <dl class="conditions">{rows}</dl> }.into_any()
}

fn whole_input(input: String, kind: RequestKind, is_diff: bool) -> AnyView {
    let runs = if is_diff {
        answer::diff_runs(&input)
    } else {
        vec![("kept", input)]
    };
    let spans: Vec<_> = runs
        .into_iter()
        .filter(|(_, run)| !run.is_empty())
        .map(|(class, run)| view! { <span class=class>{run}</span> })
        .collect();
    view! { <div class="whole" class:command=kind != RequestKind::Plan>{spans}</div> }.into_any()
}

fn question(asked: Question, place: usize, drafts: RwSignal<Vec<Draft>>) -> AnyView {
    let takes_several = asked.takes_several;
    let options: Vec<_> = asked.options.into_iter().enumerate().map(|(index, option)| {
        view! {
            <label class="switch">
                <input type=if takes_several { "checkbox" } else { "radio" } name=format!("question-{place}")
                    prop:checked=move || drafts.read()[place].chosen.contains(&index)
                    on:change=handler(move |_| drafts.write()[place].choose(index, takes_several)) />
                <span><bdi>{option.label}</bdi><bdi class="why">{option.description}</bdi></span>
            </label>
        }
    }).collect();
    let own_words = asked.takes_own_words.then(|| view! {
        <input type="text" aria-label="Your own answer" placeholder="Your own answer"
            prop:value=text(move || drafts.read()[place].typed.clone())
            on:input=handler(move |event| drafts.write()[place].type_in(event_target_value(&event), takes_several)) />
    });
    view! { <fieldset><legend dir="auto">{asked.text}</legend>{options}{own_words}</fieldset> }
        .into_any()
}
