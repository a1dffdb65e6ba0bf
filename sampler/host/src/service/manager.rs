//! The system's service manager: systemd, launchd or Task Scheduler.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Context;

use super::definitions::{Definition, LAUNCHD_LABEL};
use super::launchd::Job;
use crate::environment;
use crate::program::Call;

const SYSTEMD_UNIT: &str = "pitlane.service";
const TASK_NAME: &str = "Pitlane";
/// How long one call of `systemctl`, `launchctl` or `schtasks` may take.
const CALL_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Systemd,
    Launchd,
    TaskScheduler,
}

/// The user's folders. Each kind of manager has its definition in another of them.
pub struct Folders<'a> {
    pub home: &'a Path,
    /// The platform's config folder, not Pitlane's part of it.
    pub config: &'a Path,
    /// Pitlane's own state folder.
    pub state: &'a Path,
}

pub struct ServiceManager {
    kind: Kind,
    is_available: bool,
    definition_path: PathBuf,
}

impl ServiceManager {
    pub fn new(folders: Folders) -> Self {
        let kind = match std::env::consts::OS {
            "macos" => Kind::Launchd,
            "windows" => Kind::TaskScheduler,
            _ => Kind::Systemd,
        };
        let definition_path = match kind {
            Kind::Systemd => folders.config.join("systemd/user").join(SYSTEMD_UNIT),
            Kind::Launchd => folders
                .home
                .join(format!("Library/LaunchAgents/{LAUNCHD_LABEL}.plist")),
            Kind::TaskScheduler => folders.state.join("task.xml"),
        };
        let is_available = match kind {
            Kind::Systemd => systemctl(&["show", "--property=Version"]).is_ok(),
            Kind::Launchd | Kind::TaskScheduler => true,
        };
        Self {
            kind,
            is_available,
            definition_path,
        }
    }

    /// This is false in a container, and on WSL without systemd.
    pub fn is_available(&self) -> bool {
        self.is_available
    }

    /// Whether there is a manager, and it has a definition to run the service by.
    pub fn is_installed(&self) -> bool {
        self.is_available && self.definition_path.exists()
    }

    /// Where the caller must write [`Self::definition_bytes`] before it calls [`Self::install`].
    pub fn definition_path(&self) -> &Path {
        &self.definition_path
    }

    /// The definition in this manager's format and encoding.
    pub fn definition_bytes(&self, definition: &Definition) -> Vec<u8> {
        match self.kind {
            Kind::Systemd => definition.systemd_unit().into_bytes(),
            Kind::Launchd => definition.launchd_plist().into_bytes(),
            Kind::TaskScheduler => {
                let task = definition.windows_task(&windows_user());
                utf16_with_byte_order_mark(&task)
            }
        }
    }

    /// Makes the service start at each log-in. It does nothing if there is no manager.
    pub fn install(&self) -> anyhow::Result<()> {
        if !self.is_available {
            return Ok(());
        }
        match self.kind {
            Kind::Systemd => {
                systemctl(&["daemon-reload"])?;
                systemctl(&["enable", SYSTEMD_UNIT])
            }
            Kind::Launchd => launchctl(&["enable", &launchd_service()]),
            Kind::TaskScheduler => {
                let file = self.definition_path.to_string_lossy();
                schtasks(&["/Create", "/F", "/TN", TASK_NAME, "/XML", &file])
            }
        }
    }

    /// Makes the service start no more, and removes the file of its definition.
    pub fn uninstall(&self) -> anyhow::Result<()> {
        match self.kind {
            Kind::Systemd if self.is_available => {
                systemctl(&["disable", SYSTEMD_UNIT])?;
                self.remove_definition()?;
                systemctl(&["daemon-reload"])
            }
            Kind::Systemd | Kind::Launchd => self.remove_definition(),
            Kind::TaskScheduler => {
                schtasks(&["/Delete", "/F", "/TN", TASK_NAME])?;
                self.remove_definition()
            }
        }
    }

    /// Starts the service, which must be installed.
    pub fn start(&self) -> anyhow::Result<()> {
        match self.kind {
            Kind::Systemd => systemctl(&["start", SYSTEMD_UNIT]),
            Kind::Launchd => {
                let file = self.definition_path.to_string_lossy();
                if launchctl(&["bootstrap", &launchd_domain(), &file]).is_ok() {
                    return Ok(());
                }
                // A service that was stopped by other means is loaded already.
                launchctl(&["kickstart", &launchd_service()])
            }
            Kind::TaskScheduler => schtasks(&["/Run", "/TN", TASK_NAME]),
        }
    }

    /// Asks the manager to stop the service, which must be installed. This fails if the service is
    /// not loaded. Task Scheduler is not asked, so there the caller must stop the program itself.
    pub fn stop(&self) -> anyhow::Result<()> {
        match self.kind {
            Kind::Systemd => systemctl(&["stop", SYSTEMD_UNIT]),
            Kind::Launchd => launchctl(&["bootout", &launchd_service()]),
            Kind::TaskScheduler => Ok(()),
        }
    }

    /// Why the service does not run, where the manager knows something that `pitlane serve` would
    /// not show.
    pub fn last_failure(&self) -> Option<String> {
        if self.kind != Kind::Launchd {
            return None;
        }
        let printed = Call::new("launchctl", ["print", &launchd_service()])
            .run()
            .ok()?;
        let job = Job::parse(&printed);
        let failure = job.last_failure.filter(|_| !job.is_running)?;
        Some(format!("launchd says that it ended with {failure}"))
    }

    fn remove_definition(&self) -> anyhow::Result<()> {
        std::fs::remove_file(&self.definition_path)
            .with_context(|| format!("cannot remove {}", self.definition_path.display()))
    }
}

fn systemctl(arguments: &[&str]) -> anyhow::Result<()> {
    run("systemctl", &[&["--user"], arguments].concat())
}

fn launchctl(arguments: &[&str]) -> anyhow::Result<()> {
    run("launchctl", arguments)
}

fn schtasks(arguments: &[&str]) -> anyhow::Result<()> {
    run("schtasks", arguments)
}

fn run(program: &str, arguments: &[&str]) -> anyhow::Result<()> {
    Call::new(program, arguments)
        .with_time_limit(CALL_TIMEOUT)
        .run()?;
    Ok(())
}

/// The launchd domain of this user's desktop.
#[cfg(unix)]
fn launchd_domain() -> String {
    format!("gui/{}", rustix::process::getuid().as_raw())
}

/// This is never called, because launchd is only on a Unix.
#[cfg(not(unix))]
fn launchd_domain() -> String {
    String::new()
}

/// The service's full name, as `launchctl` takes it.
fn launchd_service() -> String {
    format!("{}/{LAUNCHD_LABEL}", launchd_domain())
}

/// The user as `DOMAIN\name`, without a part that is unset or empty.
fn windows_user() -> String {
    let parts: Vec<String> = ["USERDOMAIN", "USERNAME"]
        .into_iter()
        .filter_map(environment::variable)
        .collect();
    parts.join("\\")
}

fn utf16_with_byte_order_mark(text: &str) -> Vec<u8> {
    format!("\u{feff}{text}")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect()
}
