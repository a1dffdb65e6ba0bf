//! The sampler in the background, for one user and without root.

use std::io::Seek;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, bail};
use pitlane_agents::all;
use pitlane_agents::kit::files;
use pitlane_host::service::{Definition, Folders, ServiceManager};
use pitlane_host::{environment, os};
use pitlane_shared::Command::Stop;

use crate::client::Client;
use crate::run::upgrade::PROGRAM_VARIABLE;
use crate::settings::{Overrides, SettingsFile};
use crate::state::instance::Instance;
use crate::state::paths::Paths;
use crate::state::program;

const START_TIMEOUT: Duration = Duration::from_secs(10);
/// How long the sampler has to stop when it is asked, and again when it is killed.
const STOP_TIMEOUT: Duration = Duration::from_secs(3);
const RESTART_PAUSE: Duration = Duration::from_secs(3);
const POLL_INTERVAL: Duration = Duration::from_millis(20);

/// A method that returns text returns a report for the user.
pub struct Service<'a> {
    paths: &'a Paths,
    program: PathBuf,
    manager: ServiceManager,
}

impl<'a> Service<'a> {
    pub fn new(paths: &'a Paths) -> anyhow::Result<Self> {
        let manager = ServiceManager::new(Folders {
            home: &paths.home,
            config: &paths.config,
            state: &paths.state,
        });
        Ok(Self {
            paths,
            program: program::lasting_path(paths)?,
            manager,
        })
    }

    pub fn is_installed(&self) -> bool {
        self.manager.is_installed()
    }

    /// What `install` writes. `None` where there is no service manager.
    pub fn file(&self) -> Option<&Path> {
        let is_available = self.manager.is_available();
        is_available.then(|| self.manager.definition_path())
    }

    pub fn install(&self) -> anyhow::Result<String> {
        self.check_settings()?;
        program::put_in_place(self.paths)?;
        let file = self.manager.definition_path();
        let bytes = self.manager.definition_bytes(&self.definition()?);
        files::write_atomically(file, &bytes)
            .with_context(|| format!("cannot write {}", file.display()))?;
        // A sampler that runs already would keep the service from starting, and may be an older
        // version.
        self.stop()?;
        self.manager.install()?;
        let started = self.start()?;
        Ok(format!("Wrote {}.\n{started}", file.display()))
    }

    pub fn uninstall(&self) -> anyhow::Result<String> {
        let stopped = self.stop()?;
        let file = self.manager.definition_path();
        if !file.exists() {
            return Ok(format!("{stopped}\nNo service was installed."));
        }
        self.manager.uninstall()?;
        Ok(format!("{stopped}\nRemoved {}.", file.display()))
    }

    pub fn start(&self) -> anyhow::Result<String> {
        let running = Instance::find(self.paths);
        if running.as_ref().is_some_and(|running| !running.is_older()) {
            return Ok(self.status());
        }
        self.check_settings()?;
        program::put_in_place(self.paths)?;
        if running.is_some() {
            self.stop()?;
        }
        if self.manager.is_installed() {
            self.manager.start()?;
        } else {
            self.start_detached()?;
        }
        if !wait_until(START_TIMEOUT, || self.is_running()) {
            let why = self.manager.last_failure();
            let why = why.as_deref().unwrap_or("`pitlane serve` will show why");
            bail!("the sampler did not start; {why}");
        }
        Ok(self.status())
    }

    pub fn stop(&self) -> anyhow::Result<String> {
        let client = Client::find(self.paths).ok();
        if self.manager.is_installed() {
            // This fails for a service that is not loaded, which is as good as stopped.
            let _ = self.manager.stop();
        }
        let Some(mut client) = client else {
            return Ok("No sampler was running.".into());
        };
        let pid = client.instance.pid;
        let has_stopped = || Instance::find(self.paths).is_none_or(|instance| instance.pid != pid);
        if !has_stopped() {
            // The request has its own thread, because a sampler that hangs would not answer it.
            let paths = self.paths.clone();
            std::thread::spawn(move || {
                // With answering on, the token is not enough.
                if client.command(&Stop).is_err() && client.pair(&paths).is_ok() {
                    let _ = client.command(&Stop);
                }
            });
        }
        if !wait_until(STOP_TIMEOUT, has_stopped) {
            pitlane_host::process::kill(pid);
            if !wait_until(STOP_TIMEOUT, has_stopped) {
                bail!("the sampler (PID {pid}) will not stop");
            }
        }
        Ok(format!("Stopped the sampler (PID {pid})."))
    }

    /// Says whether the sampler runs, and whether the service is installed.
    pub fn status(&self) -> String {
        let running = match Instance::find(self.paths) {
            Some(instance) if instance.is_older() => format!(
                "The sampler is running at {} (PID {}). It is an older version; `pitlane service \
                 install` replaces it.",
                instance.url(),
                instance.pid
            ),
            Some(instance) => format!(
                "The sampler is running at {} (PID {}).",
                instance.url(),
                instance.pid
            ),
            None => "No sampler is running.".into(),
        };
        format!("{running}\n{}", self.standing())
    }

    /// Says whether the service is installed, and what follows from that.
    pub fn standing(&self) -> String {
        let drawback = "it will not start at log-in, or come back after a crash";
        if self.manager.is_installed() {
            format!(
                "The service is installed ({}): it starts at log-in, and again after a crash.",
                self.manager.definition_path().display()
            )
        } else if self.manager.is_available() {
            format!(
                "The service is not installed, so {drawback}; `pitlane service install` adds that."
            )
        } else {
            format!(
                "There is no service manager here, so `pitlane service start` runs it detached: \
                 {drawback}."
            )
        }
    }

    /// Runs the sampler again whenever it ends in anything but an orderly stop, unless another
    /// sampler is running by then.
    pub fn supervise(&self) -> anyhow::Result<String> {
        loop {
            let exit = self.serve_command().status()?;
            if exit.success() || self.is_running() {
                return Ok("The sampler has stopped.".into());
            }
            std::thread::sleep(RESTART_PAUSE);
        }
    }

    fn serve_command(&self) -> Command {
        let mut command = Command::new(&self.program);
        command.arg("serve").env(PROGRAM_VARIABLE, &self.program);
        command
    }

    fn is_running(&self) -> bool {
        Instance::find(self.paths).is_some()
    }

    /// In the background, a wrong setting would stop the sampler with no one to see why.
    fn check_settings(&self) -> anyhow::Result<()> {
        SettingsFile::open(self.paths, Overrides::default())?;
        Ok(())
    }

    fn definition(&self) -> anyhow::Result<Definition> {
        let program = self
            .program
            .to_str()
            .context("Pitlane's own path is not UTF-8")?;
        let mut variables = inherited_variables();
        variables.push((PROGRAM_VARIABLE.into(), program.into()));
        Ok(Definition {
            program: program.to_owned(),
            variables,
        })
    }

    /// Starts the sampler without a service manager. If it exits instead of starting, what it wrote
    /// to standard error becomes the error.
    fn start_detached(&self) -> anyhow::Result<()> {
        self.paths.create_state()?;
        let mut error_file = tempfile::tempfile_in(&self.paths.state)?;
        let mut command = self.serve_command();
        command
            .current_dir(&self.paths.home)
            .envs(inherited_variables())
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(error_file.try_clone()?);
        os::detach(&mut command);
        let mut child = command.spawn().context("cannot start the sampler")?;

        let mut has_exited = false;
        wait_until(START_TIMEOUT, || {
            if self.is_running() {
                return true;
            }
            has_exited = matches!(child.try_wait(), Ok(Some(_)));
            has_exited
        });
        if has_exited {
            error_file.rewind()?;
            let errors = std::io::read_to_string(error_file)?;
            bail!("{}", errors.trim().trim_start_matches("pitlane: "));
        }
        Ok(())
    }
}

/// The name and value of each environment variable that says where things are. The service runs in
/// another folder, so relative paths are made absolute.
fn inherited_variables() -> Vec<(String, String)> {
    let databases = all::variables().filter(|name| name.ends_with("_DB"));
    let folders = all::variables().filter(|name| name.ends_with("_DIR") || name.ends_with("_HOME"));
    let kept_as_they_are = ["PATH", "XDG_CONFIG_HOME", "XDG_STATE_HOME"]
        .into_iter()
        .chain(databases);
    let made_absolute = ["PITLANE_CONFIG", "PITLANE_STATE_DIR"]
        .into_iter()
        .chain(folders);

    let mut variables = Vec::new();
    for name in kept_as_they_are {
        if let Some(value) = environment::variable(name) {
            variables.push((name.to_owned(), value));
        }
    }
    for name in made_absolute {
        if let Some(path) = environment::variable(name) {
            let value = absolute_path(name, &path).unwrap_or(path);
            variables.push((name.to_owned(), value));
        }
    }
    variables
}

/// Returns `None` if the variable's path is to be passed on as it is.
fn absolute_path(variable: &str, path: &str) -> Option<String> {
    // A tilde is expanded later, and the XDG rules say to ignore a relative path.
    if path.starts_with('~') || variable.starts_with("XDG_") {
        return None;
    }
    let absolute = std::path::absolute(path).ok()?;
    absolute.into_os_string().into_string().ok()
}

/// Returns whether the condition came true in time.
fn wait_until(timeout: Duration, mut condition: impl FnMut() -> bool) -> bool {
    let deadline = Instant::now() + timeout;
    while !condition() {
        if Instant::now() >= deadline {
            return false;
        }
        std::thread::sleep(POLL_INTERVAL);
    }
    true
}
