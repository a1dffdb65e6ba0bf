//! Connects a list's [`Hold`] to the pointer and the clock.

use js_sys::Date;
use leptos::prelude::*;
use pitlane_web::hold::Hold;

#[derive(Clone, Copy)]
pub struct Steady {
    hold: StoredValue<Hold>,
    released: Trigger,
    tick: Trigger,
}

impl Steady {
    pub fn new(tick: Trigger) -> Self {
        Self {
            hold: StoredValue::default(),
            released: Trigger::new(),
            tick,
        }
    }

    pub fn pointer_moved(self, event: &web_sys::PointerEvent) {
        if event.pointer_type() == "mouse" {
            self.hold.write_value().pointer_moved(Date::now());
        }
    }

    pub fn pointer_left(self) {
        self.hold.write_value().pointer_left();
        self.released.notify();
    }

    /// Whether the list must stay as it is. If so, whoever asks is run again until it need not.
    pub fn keeps(self, would_shift: bool) -> bool {
        let is_kept = self.hold.write_value().keeps(would_shift, Date::now());
        if is_kept {
            self.released.track();
            self.tick.track();
        }
        is_kept
    }

    /// For a shift that could not wait.
    pub fn shifted(self) {
        self.hold.write_value().shifted(Date::now());
    }

    pub fn has_just_shifted(self) -> bool {
        self.hold.read_value().has_just_shifted(Date::now())
    }
}
