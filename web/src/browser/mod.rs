//! The half of the dashboard that lives in a browser.

mod actions;
mod announcer;
mod app;
mod back;
mod calendar;
mod connection;
mod focus;
mod fragment;
mod json;
mod keys;
mod page;
mod paint;
mod pairing;
mod panels;
mod reactive;
mod refresh;
mod small_window;
mod sound;
mod stage;
mod steady;
mod tab;
mod token;

use leptos::prelude::*;

use self::app::App;

pub fn start() {
    leptos::mount::mount_to_body(|| {
        let app = App::new();
        connection::start(app);
        tab::follow(app);
        if page::location()
            .search()
            .is_ok_and(|query| query.contains("view=mascot"))
        {
            return panels::corner(app).into_any();
        }
        keys::listen(app);
        focus::keep(app);
        back::close_panels(app);
        panels::dashboard(app).into_any()
    });
}
