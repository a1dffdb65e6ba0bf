//! A process's terminal, as the panes, tab and window that it is shown in.

use std::rc::Rc;

use anyhow::Context;
use pitlane_core::alerts::Visibility;

use super::machine::Machine;
use super::panes::{self, Pane};
use super::windows::{self, Frame};
use pitlane_core::process::Process;

/// Multiplexers inside multiplexers are followed to this depth.
const MAX_NESTING: usize = 3;
/// Input this recent means that the user is typing.
const TYPING_MS: u64 = 3000;

pub struct Terminal<'a> {
    machine: &'a dyn Machine,
    /// The best route comes first.
    routes: Vec<Route<'a>>,
}

/// The layers between a process and one window that shows it. A process can have several routes,
/// because a multiplexer can be attached in several windows.
#[derive(Clone, Default)]
struct Route<'a> {
    /// The innermost pane comes first.
    panes: Vec<Rc<dyn Pane + 'a>>,
    /// The process that runs directly in the terminal program. It is `None` if no client is
    /// attached to the multiplexer.
    outermost_process: Option<Process>,
}

impl<'a> Terminal<'a> {
    pub fn of(process: &Process, machine: &'a dyn Machine) -> anyhow::Result<Self> {
        let mut terminal = Self {
            machine,
            routes: Vec::new(),
        };
        terminal.add_routes(process.clone(), Route::default())?;
        Ok(terminal)
    }

    /// Whether the user can see it. If its routes differ, the most cautious answer is given.
    pub fn visibility(&self) -> anyhow::Result<Visibility> {
        const MOST_CAUTIOUS_FIRST: [Visibility; 4] = [
            Visibility::InFront,
            Visibility::Unknown,
            Visibility::Covered,
            Visibility::Behind,
        ];

        let mut answers = Vec::new();
        for route in &self.routes {
            answers.push(self.visibility_of(route)?);
        }
        let most_cautious = MOST_CAUTIOUS_FIRST
            .into_iter()
            .find(|answer| answers.contains(answer));
        Ok(most_cautious.unwrap_or(Visibility::Unknown))
    }

    /// This is false where the OS does not report input.
    pub fn is_user_typing(&self) -> bool {
        let Some(route) = self.routes.first() else {
            return false;
        };
        let desktop_idle_ms = match self.frame(route) {
            Ok(Some(frame)) => frame.idle_ms(),
            Ok(None) | Err(_) => None,
        };
        let idle_ms = desktop_idle_ms.or_else(|| route.idle_ms());
        idle_ms.is_some_and(|idle_ms| idle_ms < TYPING_MS)
    }

    /// Selects the pane, the tab and the window. If only some of that could be done, it returns a
    /// remark that says what is missing.
    pub fn raise(&self) -> anyhow::Result<Option<String>> {
        let route = self.routes.first().context("its terminal is not known")?;
        for pane in &route.panes {
            pane.select()?;
        }
        let outermost_pane = route.panes.last();
        if outermost_pane.is_some_and(|pane| pane.raises_its_window()) {
            // The desktop may have refused the terminal's own request, and may still grant ours.
            let _ = self.raise_window(route);
            return Ok(None);
        }
        match self.raise_window(route) {
            Ok(()) => {
                let process = route.outermost_process.as_ref();
                Ok(process.and_then(panes::why_no_tab_was_selected))
            }
            Err(error) if route.panes.is_empty() => Err(error),
            Err(error) => Ok(Some(format!("only its pane was selected: {error:#}"))),
        }
    }

    /// Follows `process` outwards through any multiplexers, and adds a route for each way out.
    /// `route` holds the panes that have been passed so far.
    fn add_routes(&mut self, process: Process, mut route: Route<'a>) -> anyhow::Result<()> {
        let views = if route.panes.len() < MAX_NESTING {
            panes::multiplexer_views(&process, self.machine)?
        } else {
            None
        };
        let Some(views) = views else {
            if let Some(tab) = panes::tab(&process, self.machine) {
                route.panes.push(tab);
            }
            route.outermost_process = Some(process);
            self.routes.push(route);
            return Ok(());
        };
        // The terminal variables inside a pane are stale. The attached client has the true ones.
        for view in views {
            let mut route = route.clone();
            route.panes.push(view.pane);
            match view.client {
                Some(client) => self.add_routes(client, route)?,
                None => self.routes.push(route),
            }
        }
        Ok(())
    }

    fn visibility_of(&self, route: &Route) -> anyhow::Result<Visibility> {
        let is_window_in_front = match self.frame(route)? {
            Some(frame) => frame.is_in_front()?,
            None => None,
        };
        if is_window_in_front == Some(false) {
            return Ok(Visibility::Behind);
        }
        for pane in &route.panes {
            if !pane.is_showing()? {
                return Ok(Visibility::Covered);
            }
        }
        let has_focus = is_window_in_front.or_else(|| route.has_focus());
        Ok(match has_focus {
            Some(true) => Visibility::InFront,
            Some(false) => Visibility::Covered,
            None => Visibility::Unknown,
        })
    }

    fn raise_window(&self, route: &Route) -> anyhow::Result<()> {
        let frame = self
            .frame(route)?
            .context("no window of this desktop can be found for it")?;
        frame.raise()
    }

    fn frame(&self, route: &Route) -> anyhow::Result<Option<Box<dyn Frame + 'a>>> {
        match &route.outermost_process {
            Some(process) => windows::frame(process, self.machine),
            None => Ok(None),
        }
    }
}

impl Route<'_> {
    /// The answer of the outermost pane that knows.
    fn has_focus(&self) -> Option<bool> {
        self.panes.iter().rev().find_map(|pane| pane.has_focus())
    }

    /// The answer of the innermost pane that knows.
    fn idle_ms(&self) -> Option<u64> {
        self.panes.iter().find_map(|pane| pane.idle_ms())
    }
}

#[cfg(test)]
mod tests;
