//! The list in the mascot's bubble.

use leptos::html::Ul;
use leptos::prelude::*;
use leptos::task::spawn_local;
use pitlane_shared::{Action, Answer, Decision, Detail, RequestKind};
use pitlane_web::answer;
use pitlane_web::waiting::{self, Cause, Entry};
use wasm_bindgen::JsCast;

use super::{aimed_button, button, order_button};
use crate::browser::app::{App, Link};
use crate::browser::page;
use crate::browser::reactive::{effect, flag, handler, keyed, part, text, when};
use crate::browser::steady::Steady;

/// No more entries are built until the user asks for all.
const MOST_BUILT: usize = 8;

#[derive(Clone, Copy, PartialEq)]
pub enum Room {
    Dashboard,
    /// The mascot alone, with room for one entry.
    Corner,
}

#[derive(Clone, Copy)]
pub struct List {
    app: App,
    room: Room,
    steady: Steady,
    entries: Memo<Vec<Entry>>,
    wants_all: RwSignal<bool>,
    /// Fires when an entry has grown.
    grown: Trigger,
}

impl List {
    pub fn new(app: App, fresh: Memo<Vec<Entry>>, room: Room) -> Self {
        let steady = Steady::new(app.tick);
        let entries = Memo::new(move |before: Option<&Vec<Entry>>| {
            let fresh = fresh.get();
            match before.filter(|_| app.link.get() == Link::Live) {
                Some(before) if steady.keeps(waiting::is_shifted(before, &fresh)) => {
                    waiting::held(before, fresh)
                }
                _ => fresh,
            }
        });
        let list = Self {
            app,
            room,
            steady,
            entries,
            wants_all: RwSignal::new(false),
            grown: Trigger::new(),
        };
        effect(move || {
            if list.is_empty() {
                list.wants_all.set(false);
            }
        });
        list
    }

    pub fn is_empty(self) -> bool {
        self.entries.read().is_empty()
    }

    pub fn is_expanded(self) -> bool {
        self.wants_all.get()
    }

    pub fn view(self) -> AnyView {
        let keys = Memo::new(move |_| {
            let most = match self.room {
                _ if self.is_expanded() => usize::MAX,
                Room::Dashboard => MOST_BUILT,
                Room::Corner => 1,
            };
            self.entries
                .read()
                .iter()
                .take(most)
                .map(|entry| entry.key.clone())
                .collect::<Vec<_>>()
        });
        let element = NodeRef::<Ul>::new();
        let in_view = RwSignal::new(0);
        let measure = move || {
            in_view.set(
                element
                    .get_untracked()
                    .map_or(0, |list| count_in_view(&list)),
            )
        };
        element.on_load(move |list| page::on_resize(&list, measure));
        effect(move || {
            keys.track();
            self.grown.track();
            set_timeout(measure, std::time::Duration::ZERO);
        });
        let unseen = Memo::new(move |_| {
            self.entries
                .read()
                .len()
                .saturating_sub(in_view.get().max(1))
        });
        view! {
            <div class="waiting-list" hidden=flag(move || self.is_empty())
                on:pointermove=move |event| self.steady.pointer_moved(&event) on:pointerleave=move |_| self.steady.pointer_left()>
                <ul node_ref=element>
                    {keyed(keys, move |key| self.entry(key))}
                </ul>
                {when(move || self.is_expanded() || (unseen.get() > 0), move || self.more(unseen))}
            </div>
        }
        .into_any()
    }

    fn more(self, unseen: Memo<usize>) -> AnyView {
        let label = move || {
            if self.is_expanded() {
                "Show fewer".into()
            } else {
                format!("and {} more", unseen.get())
            }
        };
        let finished = move || -> Vec<String> {
            let entries = self.entries.read();
            let finished = entries
                .iter()
                .filter(|entry| entry.cause == Cause::Finished && !entry.is_gone);
            finished.map(|entry| entry.session.clone()).collect()
        };
        let dismiss_finished = move || {
            let dismiss = Box::new(move || self.app.dismiss(untrack(finished)));
            aimed_button(
                self.app,
                self.steady,
                "plain",
                "Dismiss all finished",
                dismiss,
            )
        };
        view! {
            <p class="more">
                {button("plain", label, move || self.wants_all.update(|wants_all| *wants_all ^= true))}
                {when(move || self.is_expanded() && (finished().len() > 1), dismiss_finished)}
            </p>
        }
        .into_any()
    }

    fn entry(self, key: String) -> AnyView {
        let app = self.app;
        let brief = Memo::new(move |last: Option<&Entry>| {
            let entries = self.entries.read();
            entries
                .iter()
                .find(|entry| entry.key == key)
                .or(last)
                .cloned()
                .unwrap_or_default()
        });
        let detail = self.fetch_detail(brief);
        let entry = Memo::new(move |_| brief.read().completed(&detail.read()));
        let of = move |pick: fn(&Entry) -> &String| text(move || pick(&entry.read()).clone());
        let resume = text(move || {
            detail
                .read()
                .resume_command
                .clone()
                .filter(|_| entry.read().has_ended)
                .unwrap_or_default()
        });
        let id = move || entry.read_untracked().session.clone();
        let action = move |class, label, act: fn(App, String)| {
            move || {
                aimed_button(
                    app,
                    self.steady,
                    class,
                    label,
                    Box::new(move || act(app, id())),
                )
            }
        };
        let copy = move || {
            aimed_button(
                app,
                self.steady,
                "quiet",
                "Copy",
                Box::new(move || app.copy(resume.get_untracked())),
            )
        };
        let show_details = move || match self.room {
            Room::Dashboard => {
                app.inspected.set(Some(id()));
                app.point_to(id());
            }
            Room::Corner => app.go_to(id()),
        };
        view! {
            <li data-session=of(|entry| &entry.session) data-tone=text(move || entry.read().cause.tone().into())
                class:answerable=flag(move || is_answerable(app, &entry.read()))
                class:gone=flag(move || entry.read().is_gone) inert=flag(move || entry.read().is_gone)>
                <div class="words">
                    <p>
                        <button type="button" class="subject" on:click=handler(move |_| show_details())><strong dir="auto">{of(|entry| &entry.title)}</strong></button>
                        <span class="place">{text(move || entry.read().place_and_time(app.ticking_now()))}</span>
                    </p>
                    <p class="said">
                        <span>{of(|entry| &entry.lead)}</span>" "
                        <bdi class:command=flag(move || entry.read().is_command)>{of(|entry| &entry.words)}</bdi>
                    </p>
                    <p class="command why">{text(move || entry.read().conditions.clone().filter(|_| app.can_answer()).unwrap_or_default())}</p>
                    <p class="remark">{of(|entry| &entry.remark)}</p>
                    <p class="why">{text(move || hindrance(app, &entry.read()))}</p>
                    <code hidden=flag(move || resume.read().is_empty())>{resume}</code>
                </div>
                <div class="buttons">
                    {self.answers(entry)}
                    {when(move || entry.read().can_reply && app.can_answer(), move || action(if entry.read().cause == Cause::Question { "go" } else { "quiet" }, "Reply", App::open_reply)())}
                    {when(move || entry.read().is_abridged && self.room == Room::Dashboard && !is_answerable(app, &entry.read()), move || button("quiet", || "Show all".into(), show_details))}
                    {when(move || !resume.read().is_empty(), copy)}
                    {when(move || entry.read().can_dismiss, action("quiet", "Dismiss", |app, id| app.dismiss(vec![id])))}
                    {when(move || !entry.read().has_ended, action("quiet there", "Go there", App::go_to))}
                </div>
            </li>
        }
        .into_any()
    }

    /// Allow and Deny for what the entry shows whole, and a way to the dialog. They are made anew
    /// for another request.
    fn answers(self, entry: Memo<Entry>) -> AnyView {
        let app = self.app;
        let offer = Memo::new(move |_| {
            let entry = entry.read();
            let request = entry
                .request
                .clone()
                .filter(|_| is_answerable(app, &entry))?;
            Some((request, entry.conditions.is_some()))
        });
        let buttons = move || {
            let (request, is_shown_whole) = offer.get()?;
            let decide = |decision, class| {
                let answer = Answer {
                    request: request.id.clone(),
                    decision,
                    message: None,
                    answers: None,
                };
                let order = Signal::stored(Some(Action::Answer(answer)));
                let label = answer::button_label(request.kind, decision);
                (is_shown_whole && request.offers(decision))
                    .then(|| order_button(app, Some(self.steady), class, label, order))
            };
            let (class, label) = match request.kind {
                _ if is_shown_whole => ("quiet", "More…"),
                RequestKind::Question => ("go", "Answer…"),
                _ => ("go", "Review…"),
            };
            let id = request.id.clone();
            let open = Box::new(move || {
                app.open_answer(entry.read_untracked().session.clone(), id.clone())
            });
            let to_dialog = aimed_button(app, self.steady, class, label, open);
            Some([
                decide(Decision::Allow, "go"),
                decide(Decision::Deny, "quiet"),
                Some(to_dialog),
            ])
        };
        part(buttons)
    }

    /// The board has one line of a command, and no resume command.
    fn fetch_detail(self, entry: Memo<Entry>) -> RwSignal<Detail> {
        let detail = RwSignal::new(Detail::default());
        let occasion = Memo::new(move |last: Option<&Option<_>>| {
            let entry = entry.read();
            let board = self.app.board.read();
            let question = board
                .session(&entry.session)
                .and_then(|session| session.last_reply.clone());
            let fresh = || {
                entry.needs_details().then(|| {
                    (
                        entry.session.clone(),
                        entry.words.clone(),
                        entry.request.clone(),
                        question,
                        board.privacy,
                    )
                })
            };
            last.filter(|_| entry.is_gone)
                .cloned()
                .unwrap_or_else(fresh)
        });
        effect(move || {
            detail.set(Detail::default());
            let Some(asked) = occasion.get() else { return };
            spawn_local(async move {
                let Some(fresh) = self.app.detail(&asked.0).await else {
                    return;
                };
                if occasion.try_get_untracked() == Some(Some(asked)) {
                    if self.has_entry_after(&entry.read_untracked()) {
                        self.steady.shifted();
                    }
                    detail.set(fresh);
                    self.grown.notify();
                }
            });
        });
        detail
    }

    fn has_entry_after(self, entry: &Entry) -> bool {
        self.entries
            .read_untracked()
            .last()
            .is_some_and(|last| last.key != entry.key)
    }
}

fn is_answerable(app: App, entry: &Entry) -> bool {
    app.can_answer()
        && entry
            .request
            .as_ref()
            .is_some_and(|request| !request.answers.is_empty())
}

/// Why a request has no Allow. Whoever has not turned answering on is not told at every request.
fn hindrance(app: App, entry: &Entry) -> String {
    let board = app.board.read();
    let access = app.access.read();
    let Some(request) = entry
        .request
        .as_ref()
        .filter(|_| board.is_answering && !access.is_read_only)
    else {
        return String::new();
    };
    let other_host = board
        .session(&entry.session)
        .map(|session| &session.host)
        .filter(|host| **host != board.host);
    match (&entry.why_unanswerable, other_host) {
        (Some(why), _) => why.clone(),
        (None, Some(host)) => format!("It takes answers only on {host}."),
        _ if !access.is_full() && !request.answers.is_empty() => {
            "To answer here, open the link that “pitlane pair” prints.".into()
        }
        _ => String::new(),
    }
}

/// How many entries fit whole, from the top.
fn count_in_view(list: &web_sys::HtmlElement) -> usize {
    let entries = std::iter::successors(list.first_element_child(), |entry| {
        entry.next_element_sibling()
    });
    // If all fit, the line that counts the rest will go and make room for them.
    let whole_height = list
        .parent_element()
        .map_or(0, |parent| parent.client_height());
    let height = if list.scroll_height() <= whole_height {
        whole_height
    } else {
        list.client_height()
    };
    let fits =
        |entry: &web_sys::HtmlElement| entry.offset_top() + entry.offset_height() <= height + 4;
    entries.map(JsCast::unchecked_into).take_while(fits).count()
}
