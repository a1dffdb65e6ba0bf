//! The events that most parsers push in the same form.

use pitlane_core::event::{Event, Sink, TaskKind};

use crate::log::json::Json;

/// Dates the events that follow, if `time` is one.
pub fn set_time(time: Json, out: &mut dyn Sink) {
    if let Some(at) = time.time() {
        out.set_time(at);
    }
}

/// `name` is the very name that the model was asked for by.
pub fn set_model(name: &str, out: &mut dyn Sink) {
    out.push(Event::Model {
        name,
        is_requested: true,
    });
}

/// For a subagent that is known by one id only.
pub fn start_subagent(id: &str, title: &str, out: &mut dyn Sink) {
    out.push(Event::TaskStarted {
        id,
        alias: "",
        kind: TaskKind::Subagent,
        title,
    });
}
