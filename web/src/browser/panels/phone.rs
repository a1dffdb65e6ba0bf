//! The dialog that pairs another device.

use leptos::prelude::*;
use leptos::task::spawn_local;
use pitlane_shared::Reply;
use pitlane_shared::device::Invitation;
use pitlane_web::qr;

use super::button;
use crate::browser::app::App;
use crate::browser::json;
use crate::browser::reactive::part;

/// A camera needs so many light squares around a QR code.
const QR_MARGIN: usize = 4;

pub fn dialog(app: App) -> AnyView {
    if !app.can_answer() {
        return view! {
            <p class="why">
                "Agents can reach this page too, so it cannot pair a device until it is paired itself. Run "<code>"pitlane pair"</code>
                " on the sampler's machine, and scan its code with the phone or open its link here."
            </p>
        }
        .into_any();
    }
    let invitation = RwSignal::new(None);
    let invite = move |path: &'static str| {
        invitation.set(None);
        spawn_local(async move {
            match app.fetch(path, Some(String::new())).await {
                Some((200, text)) => _ = invitation.try_set(json::read(&text)),
                refused => app.tell(match refused.and_then(|(_, text)| json::read(&text)) {
                    Some(Reply::Error { message }) => message,
                    _ => "The sampler does not answer.".into(),
                }),
            }
        });
    };
    view! {
        <p class="why">"A device that can answer can run commands as you. "<code>"pitlane devices revoke"</code>" takes that back."</p>
        <p class="entry-line">
            {button("go", || "Pair to answer".into(), move || invite("/api/invitation"))}
            {button("quiet", || "Pair to read only".into(), move || invite("/api/invitation?readOnly"))}
        </p>
        {part(move || invitation.get().map(code))}
    }
    .into_any()
}

fn code(invitation: Invitation) -> AnyView {
    let size = invitation.qr.len() + 2 * QR_MARGIN;
    view! {
        <p class="remark outcome">{invitation.advice}</p>
        <svg class="qr" viewBox=format!("-{QR_MARGIN} -{QR_MARGIN} {size} {size}") role="img" aria-label="The link as a QR code">
            <path d=qr::path(&invitation.qr) />
        </svg>
        <p class="why"><code class="pair-link">{invitation.link}</code>" works once, within five minutes."</p>
    }
    .into_any()
}
