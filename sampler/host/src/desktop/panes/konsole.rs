//! Konsole, which puts its own address on the session bus into each shell's environment.

use std::rc::Rc;

use pitlane_core::process::Process;

use super::pane::Pane;
use crate::desktop::ancestry::is_under;
use crate::desktop::environment::call_with_variables_of;
use crate::desktop::machine::Machine;

struct Tab<'a> {
    machine: &'a dyn Machine,
    process: Process,
    service: String,
    window: String,
    session: u32,
}

pub fn tab<'a>(process: &Process, machine: &'a dyn Machine) -> Option<Rc<dyn Pane + 'a>> {
    let session = process.variable("KONSOLE_DBUS_SESSION")?;
    let tab = Tab {
        machine,
        process: process.clone(),
        service: process.variable("KONSOLE_DBUS_SERVICE")?.to_owned(),
        window: process.variable("KONSOLE_DBUS_WINDOW")?.to_owned(),
        session: session.strip_prefix("/Sessions/")?.parse().ok()?,
    };
    is_under(process, "konsole").then(|| Rc::new(tab) as Rc<dyn Pane>)
}

impl Tab<'_> {
    fn call_window(&self, method: &str, values: &[&str]) -> anyhow::Result<String> {
        let destination = format!("--dest={}", self.service);
        let method = format!("org.kde.konsole.Window.{method}");
        let call = ["--print-reply=literal", &destination, &self.window, &method];
        let arguments = call.iter().chain(values);
        let variables = ["DBUS_SESSION_BUS_ADDRESS"];
        let call = call_with_variables_of(&self.process, "dbus-send", arguments, &variables);
        self.machine.run(call)
    }
}

impl Pane for Tab<'_> {
    fn is_showing(&self) -> anyhow::Result<Option<bool>> {
        // This fails once the tab has been dragged out of a window that was then closed.
        let reply = self.call_window("currentSession", &[]).unwrap_or_default();
        let current = reply.split_whitespace().last();
        Ok(current.map(|session| session == self.session.to_string()))
    }

    fn select(&self) -> anyhow::Result<()> {
        self.call_window("setCurrentSession", &[&format!("int32:{}", self.session)])?;
        Ok(())
    }
}
