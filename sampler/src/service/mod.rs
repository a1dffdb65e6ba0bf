//! The sampler in the background, for one user and without root.

mod definitions;

use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, bail};

use self::definitions::{Definition, LABEL};
use crate::client::Client;
use crate::files;
use crate::instance::Instance;
use crate::outside::Call;
use crate::paths::{self, Paths};
use crate::settings::{Overrides, SettingsFile};

const UNIT: &str = "pitlane.service";
const TASK: &str = "Pitlane";
const LIMIT: Duration = Duration::from_secs(10);
const STOP_LIMIT: Duration = Duration::from_secs(3);
const RESTART_PAUSE: Duration = Duration::from_secs(3);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Manager {
    Systemd,
    Launchd,
    TaskScheduler,
}

pub struct Service<'a> {
    paths: &'a Paths,
    program: PathBuf,
    manager: Manager,
    /// False in a container, and on WSL without systemd.
    has_manager: bool,
    file: PathBuf,
}

/// Those that say where things are. The service runs in another folder, so relative paths are made absolute.
fn inherited_variables() -> Vec<(String, String)> {
    let folders =
        crate::agents::variables().filter(|name| name.ends_with("_DIR") || name.ends_with("_HOME"));
    let absolute = |name: &str| {
        let path = paths::variable(name)?;
        // A tilde is expanded later, and the XDG rules say to ignore a relative path.
        let is_relative = !path.starts_with('~') && !name.starts_with("XDG_");
        let whole = is_relative.then(|| {
            std::path::absolute(&path)
                .ok()?
                .into_os_string()
                .into_string()
                .ok()
        });
        Some((name.to_owned(), whole.flatten().unwrap_or(path)))
    };
    let databases = crate::agents::variables().filter(|name| name.ends_with("_DB"));
    let as_they_are = ["PATH", "XDG_CONFIG_HOME", "XDG_STATE_HOME"]
        .into_iter()
        .chain(databases);
    let kept = as_they_are.filter_map(|name| Some((name.to_owned(), paths::variable(name)?)));
    kept.chain(
        ["PITLANE_CONFIG", "PITLANE_STATE_DIR"]
            .into_iter()
            .chain(folders)
            .filter_map(absolute),
    )
    .collect()
}

fn manage(program: &str, arguments: &[&str]) -> anyhow::Result<()> {
    Call::new(program, arguments).within(LIMIT).run().map(drop)
}

fn systemctl(arguments: &[&str]) -> anyhow::Result<()> {
    manage("systemctl", &[&["--user"], arguments].concat())
}

/// The launchd domain of this user's desktop.
fn desktop_domain() -> String {
    #[cfg(unix)]
    return format!("gui/{}", rustix::process::getuid().as_raw());
    #[cfg(not(unix))]
    String::new()
}

fn wait_for<T>(limit: Duration, mut check: impl FnMut() -> Option<T>) -> Option<T> {
    let deadline = Instant::now() + limit;
    loop {
        match check() {
            None if Instant::now() < deadline => std::thread::sleep(Duration::from_millis(20)),
            found => return found,
        }
    }
}

impl<'a> Service<'a> {
    pub fn new(paths: &'a Paths) -> anyhow::Result<Self> {
        let (manager, file) = match std::env::consts::OS {
            "macos" => (
                Manager::Launchd,
                paths
                    .home
                    .join(format!("Library/LaunchAgents/{LABEL}.plist")),
            ),
            "windows" => (Manager::TaskScheduler, paths.state.join("task.xml")),
            _ => (
                Manager::Systemd,
                paths.config.join("systemd/user").join(UNIT),
            ),
        };
        let has_manager =
            manager != Manager::Systemd || systemctl(&["show", "--property=Version"]).is_ok();
        Ok(Self {
            paths,
            program: paths::own_program()?,
            manager,
            has_manager,
            file,
        })
    }

    fn is_managed(&self) -> bool {
        self.has_manager && self.file.exists()
    }

    fn definition(&self) -> anyhow::Result<Vec<u8>> {
        let definition = Definition {
            program: self
                .program
                .to_str()
                .context("Pitlane's own path is not UTF-8")?
                .to_owned(),
            variables: inherited_variables(),
        };
        Ok(match self.manager {
            Manager::Systemd => definition.systemd_unit().into_bytes(),
            Manager::Launchd => definition.launchd_plist().into_bytes(),
            Manager::TaskScheduler => {
                let user = ["USERDOMAIN", "USERNAME"]
                    .into_iter()
                    .filter_map(paths::variable)
                    .collect::<Vec<_>>()
                    .join("\\");
                format!("\u{feff}{}", definition.windows_task(&user))
                    .encode_utf16()
                    .flat_map(u16::to_le_bytes)
                    .collect()
            }
        })
    }

    pub fn install(&self) -> anyhow::Result<String> {
        SettingsFile::open(self.paths, Overrides::default())?;
        let file = self.file.to_string_lossy();
        files::write_atomically(&self.file, &self.definition()?)
            .with_context(|| format!("cannot write {file}"))?;
        // One that runs already would keep the service out, and may be an older version.
        self.stop()?;
        match self.manager {
            _ if !self.has_manager => {}
            Manager::Systemd => {
                systemctl(&["daemon-reload"]).and_then(|()| systemctl(&["enable", UNIT]))?
            }
            Manager::Launchd => manage(
                "launchctl",
                &["enable", &format!("{}/{LABEL}", desktop_domain())],
            )?,
            Manager::TaskScheduler => {
                manage("schtasks", &["/Create", "/F", "/TN", TASK, "/XML", &file])?
            }
        }
        Ok(format!("Wrote {file}.\n{}", self.start()?))
    }

    pub fn uninstall(&self) -> anyhow::Result<String> {
        let stopped = self.stop()?;
        if !self.file.exists() {
            return Ok(format!("{stopped}\nNo service was installed."));
        }
        match self.manager {
            Manager::Systemd if self.has_manager => systemctl(&["disable", UNIT])?,
            Manager::TaskScheduler => manage("schtasks", &["/Delete", "/F", "/TN", TASK])?,
            _ => {}
        }
        std::fs::remove_file(&self.file)
            .with_context(|| format!("cannot remove {}", self.file.display()))?;
        if self.manager == Manager::Systemd && self.has_manager {
            systemctl(&["daemon-reload"])?;
        }
        Ok(format!("{stopped}\nRemoved {}.", self.file.display()))
    }

    pub fn start(&self) -> anyhow::Result<String> {
        if Instance::find(self.paths).is_some() {
            return Ok(self.status());
        }
        // In the background, a wrong setting would stop it with no one to see why.
        SettingsFile::open(self.paths, Overrides::default())?;
        match self.manager {
            _ if !self.is_managed() => self.start_detached()?,
            Manager::Systemd => systemctl(&["start", UNIT])?,
            // It is loaded already if it was stopped by other means.
            Manager::Launchd => manage(
                "launchctl",
                &["bootstrap", &desktop_domain(), &self.file.to_string_lossy()],
            )
            .or_else(|_| {
                manage(
                    "launchctl",
                    &["kickstart", &format!("{}/{LABEL}", desktop_domain())],
                )
            })?,
            Manager::TaskScheduler => manage("schtasks", &["/Run", "/TN", TASK])?,
        }
        wait_for(LIMIT, || Instance::find(self.paths))
            .context("the sampler did not start; `pitlane serve` will show why")?;
        Ok(self.status())
    }

    fn start_detached(&self) -> anyhow::Result<()> {
        self.paths.create_state()?;
        let mut errors = tempfile::tempfile_in(&self.paths.state)?;
        let mut command = Command::new(&self.program);
        command
            .arg("serve")
            .current_dir(&self.paths.home)
            .envs(inherited_variables())
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(errors.try_clone()?);
        detach(&mut command);
        let mut child = command.spawn().context("cannot start the sampler")?;
        let has_started = wait_for(LIMIT, || {
            Instance::find(self.paths)
                .map(|_| true)
                .or_else(|| child.try_wait().ok()?.map(|_| false))
        });
        if has_started == Some(false) {
            std::io::Seek::rewind(&mut errors)?;
            bail!(
                "{}",
                std::io::read_to_string(errors)?
                    .trim()
                    .trim_start_matches("pitlane: ")
            );
        }
        Ok(())
    }

    pub fn stop(&self) -> anyhow::Result<String> {
        let running = Client::find(self.paths).ok();
        // These fail for a service that is not loaded, which is as good as stopped.
        let _ = match self.manager {
            Manager::Systemd if self.is_managed() => systemctl(&["stop", UNIT]),
            Manager::Launchd if self.is_managed() => manage(
                "launchctl",
                &["bootout", &format!("{}/{LABEL}", desktop_domain())],
            ),
            _ => Ok(()),
        };
        let Some(client) = running else {
            return Ok("No sampler was running.".into());
        };
        let pid = client.instance.pid;
        let has_stopped = || {
            Instance::find(self.paths)
                .is_none_or(|instance| instance.pid != pid)
                .then_some(())
        };
        if has_stopped().is_none() {
            std::thread::spawn(move || client.command(&pitlane_shared::Command::Stop).is_ok());
        }
        if wait_for(STOP_LIMIT, has_stopped).is_none() {
            crate::process::kill(pid);
            wait_for(STOP_LIMIT, has_stopped)
                .with_context(|| format!("the sampler (PID {pid}) will not stop"))?;
        }
        Ok(format!("Stopped the sampler (PID {pid})."))
    }

    pub fn status(&self) -> String {
        let running = Instance::find(self.paths).map(|instance| {
            format!(
                "The sampler is running at {} (PID {}).",
                instance.url(),
                instance.pid
            )
        });
        format!(
            "{}\n{}",
            running.unwrap_or_else(|| "No sampler is running.".into()),
            self.standing()
        )
    }

    pub fn standing(&self) -> String {
        let lacks = "it will not start at log-in, or come back after a crash";
        match (self.has_manager, self.file.exists()) {
            (true, true) => format!(
                "The service is installed ({}): it starts at log-in, and again after a crash.",
                self.file.display()
            ),
            (true, false) => format!(
                "The service is not installed, so {lacks}; `pitlane service install` adds that."
            ),
            (false, _) => {
                format!(
                    "There is no service manager here, so `pitlane service start` runs it detached: {lacks}."
                )
            }
        }
    }

    /// Runs the sampler again whenever it ends in anything but an orderly stop.
    pub fn supervise(&self) -> anyhow::Result<String> {
        while !Command::new(&self.program).arg("serve").status()?.success()
            && Instance::find(self.paths).is_none()
        {
            std::thread::sleep(RESTART_PAUSE);
        }
        Ok("The sampler has stopped.".into())
    }
}

/// So that closing the terminal does not end it.
#[cfg(unix)]
#[expect(
    unsafe_code,
    reason = "a new session can only be started between fork and exec"
)]
fn detach(command: &mut Command) {
    // SAFETY: `setsid` is one system call, with no allocation and no lock.
    unsafe {
        std::os::unix::process::CommandExt::pre_exec(command, || {
            Ok(rustix::process::setsid().map(drop)?)
        })
    };
}

#[cfg(windows)]
fn detach(command: &mut Command) {
    use windows_sys::Win32::System::Threading::{CREATE_NEW_PROCESS_GROUP, CREATE_NO_WINDOW};
    std::os::windows::process::CommandExt::creation_flags(
        command,
        CREATE_NEW_PROCESS_GROUP | CREATE_NO_WINDOW,
    );
}
