//! The half of the dashboard that lives in a browser.

mod announcer;
mod app;
mod calendar;
mod connection;
mod keys;
mod page;
mod paint;
mod panels;
mod sound;
mod stage;
mod tab;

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
        panels::dashboard(app).into_any()
    });
}
