//! The tokens that the page has been given. Only one that the sampler has taken is remembered, so an
//! old link cannot replace a good one.

use leptos::prelude::*;
use pitlane_shared::device::KEY_PREFIX;

use super::app::App;
use super::page;

/// `text` is a token, or a link with one.
pub fn offer(app: App, text: &str) {
    let token = text.rsplit("#token=").next().unwrap_or(text);
    // Anything else could not go into a header.
    app.offered_token
        .set(token.chars().filter(char::is_ascii_graphic).collect());
}

/// Those worth trying, the likeliest first. Another tab may have remembered a newer one.
pub fn candidates(app: App) -> Vec<String> {
    let mut candidates = Vec::new();
    let known = [
        app.offered_token.get_untracked(),
        app.token.get_untracked(),
        page::remembered("token").unwrap_or_default(),
    ];
    for token in known {
        if !token.is_empty() && !candidates.contains(&token) {
            candidates.push(token);
        }
    }
    candidates
}

/// The one in use has been taken.
pub fn remember(app: App) {
    let token = app.token.get_untracked();
    if !token.starts_with(KEY_PREFIX) {
        page::remember("token", &token);
    }
    app.offered_token.set(String::new());
}
