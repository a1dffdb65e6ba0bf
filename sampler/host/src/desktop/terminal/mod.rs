//! A process's terminal, as the panes, tab and window that it is shown in.

use std::rc::Rc;
use std::time::Duration;

use anyhow::Context;
use pitlane_core::alerts::rules::{Desk, Visibility};
use pitlane_core::process::Process;

use super::idle;
use super::machine::Machine;
use super::panes::{self, Pane};
use super::windows::{self, Frame};

/// Multiplexers inside multiplexers are followed to this depth.
const MAX_NESTING: usize = 3;

pub struct Terminal<'a> {
    machine: &'a dyn Machine,
    /// The best route comes first.
    routes: Vec<Route<'a>>,
}

/// The layers between a process and one window that shows it. A process can have several routes,
/// because a multiplexer can be attached in several windows.
#[derive(Clone, Default)]
struct Route<'a> {
    /// The multiplexers' panes. The innermost comes first.
    panes: Vec<Rc<dyn Pane + 'a>>,
    /// `None` if the terminal does not let other programs find a tab.
    tab: Option<Rc<dyn Pane + 'a>>,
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

    /// Whether the user can see it, and when they last gave input. If its routes differ, the most
    /// cautious answer is given.
    pub fn desk(&self) -> anyhow::Result<Desk> {
        const MOST_CAUTIOUS_FIRST: [Visibility; 4] = [
            Visibility::InFront,
            Visibility::Unknown,
            Visibility::Covered,
            Visibility::Behind,
        ];

        let mut answers = Vec::new();
        for route in &self.routes {
            answers.push(self.desk_of(route)?);
        }
        let most_cautious = MOST_CAUTIOUS_FIRST.into_iter().find_map(|visibility| {
            let alike = answers.iter().filter(|desk| desk.visibility == visibility);
            alike.min_by_key(|desk| desk.idle_ms).copied()
        });
        Ok(most_cautious.unwrap_or_default())
    }

    /// Like [`Self::desk`], but where no window can be told, a pane that a multiplexer shows counts
    /// as in front. The idle time is then that of its client, whose keys can only have gone there.
    pub fn desk_or_pane(&self) -> anyhow::Result<Desk> {
        let desk = self.desk()?;
        if desk.visibility != Visibility::Unknown {
            return Ok(desk);
        }
        let is_showing = |route: &&Route| matches!(route.visibility(None), Ok(Visibility::Unknown));
        let idle_ms = self
            .routes
            .iter()
            .filter(is_showing)
            .filter_map(Route::idle_ms)
            .min();
        Ok(idle_ms.map_or(desk, |idle_ms| Desk {
            visibility: Visibility::InFront,
            idle_ms: Some(idle_ms.cast_signed()),
        }))
    }

    /// Shows its window over the others, and leaves the keyboard where it is. Returns false if this
    /// desktop cannot.
    pub fn bring_forward(&self) -> anyhow::Result<bool> {
        let route = self.best_route()?;
        let Some(frame) = self.frame(route)? else {
            return Ok(false);
        };
        if !frame.bring_forward()? {
            return Ok(false);
        }
        for pane in route.layers().filter(|pane| !pane.raises_its_window()) {
            pane.select()?;
        }
        Ok(true)
    }

    /// Blocks until the desktop has had no input for `span`. Returns false if input comes first, or
    /// if that cannot be told.
    pub fn wait_for_idle_desk(&self, span: Duration) -> anyhow::Result<bool> {
        if span.is_zero() {
            return Ok(true);
        }
        let route = self.best_route()?;
        let idle_time = || -> anyhow::Result<Option<Duration>> {
            let idle_ms = self.frame(route)?.and_then(|frame| frame.idle_ms());
            Ok(idle_ms.map(Duration::from_millis))
        };
        let Some(idle_so_far) = idle_time()? else {
            return Ok(match &route.outermost_process {
                Some(process) => idle::stays_idle_on_wayland(process, span, self.machine),
                None => false,
            });
        };
        std::thread::sleep(span.saturating_sub(idle_so_far));
        Ok(idle_time()? >= Some(span))
    }

    /// Selects the pane, the tab and the window. If only some of that could be done, it returns a
    /// remark that says what is missing.
    pub fn raise(&self) -> anyhow::Result<Option<String>> {
        let route = self.best_route()?;
        for pane in &route.panes {
            pane.select()?;
        }
        let tab = route.tab.as_ref().map(|tab| tab.select().map(|()| tab));
        let window = self.raise_window(route);
        match (tab, window) {
            // The desktop may have refused our request, and still have granted the terminal's own.
            (Some(Ok(tab)), _) if tab.raises_its_window() => Ok(None),
            (Some(Ok(_)), Ok(_)) => Ok(None),
            (Some(Err(error)), Ok(_)) => Ok(Some(format!("no tab was selected: {error:#}"))),
            (None, Ok(frame)) => {
                let process = route.outermost_process.as_ref();
                let why = process
                    .filter(|_| frame.may_have_tabs())
                    .map(panes::why_tab_is_unknown);
                Ok(why.map(|why| format!("no tab was selected: {why}")))
            }
            (None | Some(Err(_)), Err(error)) if route.panes.is_empty() => Err(error),
            (_, Err(error)) => Ok(Some(format!("only its pane was selected: {error:#}"))),
        }
    }

    /// The process that runs directly in the terminal program: itself, or its multiplexer's client.
    pub fn outermost_process(&self) -> Option<&Process> {
        self.routes.first()?.outermost_process.as_ref()
    }

    fn best_route(&self) -> anyhow::Result<&Route<'a>> {
        self.routes.first().context("its terminal is not known")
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
            route.tab = panes::tab(&process, self.machine);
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

    fn desk_of(&self, route: &Route) -> anyhow::Result<Desk> {
        let frame = self.frame(route)?;
        let visibility = route.visibility(frame.as_deref())?;
        let mut idle_ms = frame.and_then(|frame| frame.idle_ms());
        // A terminal knows only of its own input, which is all that there is while it is in front.
        if idle_ms.is_none() && visibility == Visibility::InFront {
            let process = route.outermost_process.as_ref();
            idle_ms = route
                .idle_ms()
                .or_else(|| self.machine.terminal_idle_ms(process?));
        }
        Ok(Desk {
            visibility,
            idle_ms: idle_ms.map(u64::cast_signed),
        })
    }

    fn raise_window(&self, route: &Route) -> anyhow::Result<Box<dyn Frame + 'a>> {
        let frame = self
            .frame(route)?
            .context("no window of this desktop can be found for it")?;
        frame.raise()?;
        Ok(frame)
    }

    fn frame(&self, route: &Route) -> anyhow::Result<Option<Box<dyn Frame + 'a>>> {
        match &route.outermost_process {
            Some(process) => windows::frame(process, self.machine),
            None => Ok(None),
        }
    }
}

impl<'a> Route<'a> {
    /// The panes and then the tab.
    fn layers(&self) -> impl DoubleEndedIterator<Item = &Rc<dyn Pane + 'a>> {
        self.panes.iter().chain(&self.tab)
    }

    fn visibility(&self, frame: Option<&dyn Frame>) -> anyhow::Result<Visibility> {
        let is_window_in_front = frame.map(Frame::is_in_front).transpose()?.flatten();
        if is_window_in_front == Some(false) {
            return Ok(Visibility::Behind);
        }
        for pane in &self.panes {
            if pane.is_showing()? == Some(false) {
                return Ok(Visibility::Covered);
            }
        }
        let is_tab_showing = match &self.tab {
            Some(tab) => tab.is_showing()?,
            None => None,
        };
        if is_tab_showing == Some(false) {
            return Ok(Visibility::Covered);
        }
        let is_in_front = if frame.is_some_and(|frame| !frame.may_have_tabs()) {
            is_window_in_front.or_else(|| self.has_focus())
        } else {
            // A window in front may show another tab, so by itself it proves nothing.
            self.has_focus().or(is_window_in_front.and(is_tab_showing))
        };
        Ok(match is_in_front {
            Some(true) => Visibility::InFront,
            Some(false) => Visibility::Covered,
            None => Visibility::Unknown,
        })
    }

    /// The answer of the outermost layer that knows.
    fn has_focus(&self) -> Option<bool> {
        self.layers().rev().find_map(|pane| pane.has_focus())
    }

    /// The answer of the innermost layer that knows.
    fn idle_ms(&self) -> Option<u64> {
        self.layers().find_map(|pane| pane.idle_ms())
    }
}

#[cfg(test)]
mod tests;
