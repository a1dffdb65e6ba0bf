//! A scratch home, and the processes that a test starts in it.

use std::env::consts::EXE_SUFFIX;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::process::Running;

/// From the home.
pub const STATE_FOLDER: &str = ".local/state/pitlane";

/// A program that `cargo xtask` has built beside the tests.
pub fn built(name: &str) -> PathBuf {
    if name == "pitlane"
        && let Some(program) = std::env::var_os("PITLANE_UNDER_TEST")
    {
        return program.into();
    }
    let me = std::env::current_exe().unwrap();
    let found = me
        .ancestors()
        .skip(1)
        .take(2)
        .map(|folder| folder.join(format!("{name}{EXE_SUFFIX}")))
        .find(|path| path.is_file());
    found.unwrap_or_else(|| panic!("{name} is not built: run the tests with `cargo xtask test`"))
}

/// Something that `cargo xtask` has fetched.
pub fn fetched(path: &str) -> PathBuf {
    let path = built("stand-in")
        .parent()
        .unwrap()
        .with_file_name("tools")
        .join(path);
    assert!(
        path.exists(),
        "{} is missing: run this through `cargo xtask`",
        path.display()
    );
    path
}

/// A home that is deleted with it, and the only variables that its processes get.
pub struct Lab {
    pub home: PathBuf,
    pub variables: Vec<(String, String)>,
    _folder: tempfile::TempDir,
}

impl Default for Lab {
    fn default() -> Self {
        let folder = scratch_folder();
        // On Windows the canonical form begins with `\\?\`, which no user's home does.
        let home = if cfg!(windows) {
            folder.path().to_owned()
        } else {
            folder.path().canonicalize().unwrap()
        };
        let mut lab = Self {
            variables: Vec::new(),
            _folder: folder,
            home,
        };
        lab.set("PITLANE_PROCESS_ROOT", std::process::id());
        for (name, value) in system_variables(&lab.home) {
            lab.set(name, value);
        }
        lab
    }
}

fn scratch_folder() -> tempfile::TempDir {
    // Short, since the paths of sockets in it may not pass about a hundred bytes.
    let parent = if cfg!(windows) {
        std::env::temp_dir()
    } else {
        "/tmp".into()
    };
    tempfile::Builder::new()
        .prefix("lab")
        .tempdir_in(parent)
        .unwrap()
}

#[cfg(unix)]
fn system_variables(home: &Path) -> Vec<(&'static str, String)> {
    let home = home.display();
    vec![
        ("HOME", home.to_string()),
        ("TMUX_TMPDIR", home.to_string()),
        (
            "PATH",
            format!("{home}/bin:/usr/bin:/bin:/usr/local/bin:/opt/homebrew/bin"),
        ),
        ("LANG", "C.UTF-8".into()),
        ("TERM", "xterm-256color".into()),
        ("SHELL", "/bin/bash".into()),
    ]
}

/// Pitlane's files are then where they are on Unix.
#[cfg(windows)]
fn system_variables(home: &Path) -> Vec<(&'static str, String)> {
    let home = home.display();
    let system = std::env::var("SystemRoot").unwrap();
    vec![
        ("USERPROFILE", home.to_string()),
        ("TEMP", home.to_string()),
        ("APPDATA", format!(r"{home}\.config")),
        ("LOCALAPPDATA", format!(r"{home}\.local\state")),
        ("PATH", format!(r"{home}\bin;{system}\system32")),
        ("SystemRoot", system),
    ]
}

impl Lab {
    /// For every process started from now on.
    pub fn set(&mut self, name: &str, value: impl ToString) {
        self.variables.retain(|(other, _)| other != name);
        self.variables.push((name.into(), value.to_string()));
    }

    pub fn path(&self, path: impl AsRef<Path>) -> PathBuf {
        // With this system's own separators.
        self.home.join(path).components().collect()
    }

    pub fn folder(&self, path: impl AsRef<Path>) -> PathBuf {
        fs::create_dir_all(self.path(&path)).unwrap();
        self.path(path)
    }

    pub fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(path);
        self.folder(path.parent().unwrap());
        fs::write(&path, content).unwrap();
        path
    }

    /// An executable file, on `PATH`.
    #[cfg(unix)]
    pub fn script(&self, name: &str, body: &str) {
        // Written by another process: a descriptor of ours could be inherited by a parallel test's
        // fork, and make it "busy".
        let text = self.write(format!("bin/{name}.txt"), format!("#!/bin/sh\n{body}\n"));
        self.run(
            self.command("install")
                .args(["-m", "755"])
                .arg(&text)
                .arg(self.path("bin").join(name)),
        )
        .succeeded();
    }

    /// Empty if there is no such file.
    pub fn read(&self, path: impl AsRef<Path>) -> String {
        fs::read(self.path(path))
            .map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
            .unwrap_or_default()
    }

    #[cfg(unix)]
    pub fn mode(&self, path: impl AsRef<Path>) -> u32 {
        std::os::unix::fs::MetadataExt::mode(&self.path(path).metadata().unwrap()) & 0o777
    }

    /// A file of the state folder. Empty if there is no such file.
    pub fn read_state(&self, name: &str) -> String {
        self.read(self.path(STATE_FOLDER).join(name))
    }

    /// Whether an alert is held back because its terminal is in front.
    pub fn has_held_alert(&self) -> bool {
        self.read_state("board.json").contains("Watched")
    }

    pub fn configure(&self, yaml: impl AsRef<[u8]>) -> PathBuf {
        self.write(".config/pitlane/config.yaml", yaml)
    }

    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command
            .env_clear()
            .envs(self.variables.iter().cloned())
            .current_dir(&self.home)
            .stdin(Stdio::null());
        command
    }

    /// The same, free of the tests' cap on memory, which is meant for Pitlane.
    #[cfg(unix)]
    pub fn uncapped_command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = self.command("sh");
        command.args(["-c", "ulimit -S -d unlimited; exec \"$@\"", "sh"]);
        command.arg(program);
        command
    }

    pub fn pitlane(&self, arguments: &[&str]) -> Command {
        let mut command = self.command(built("pitlane"));
        command.args(arguments);
        command
    }

    pub fn run(&self, command: &mut Command) -> Ran {
        let output = command
            .output()
            .unwrap_or_else(|error| panic!("cannot run {:?}: {error}", command.get_program()));
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Ran {
            code: output.status.code(),
            out: text(&output.stdout),
            errors: text(&output.stderr),
        }
    }

    pub fn cli(&self, arguments: &[&str]) -> Ran {
        self.run(&mut self.pitlane(arguments))
    }

    pub fn history(&self) -> pitlane_shared::History {
        serde_json::from_str(&self.cli(&["history", "--json"]).succeeded()).unwrap()
    }

    /// The stand-in, on `PATH` under an agent's name.
    pub fn stand_in(&self, name: &str) -> PathBuf {
        let path = self.folder("bin").join(format!("{name}{EXE_SUFFIX}"));
        if !path.exists() {
            #[cfg(unix)]
            std::os::unix::fs::symlink(built("stand-in"), &path).unwrap();
            #[cfg(windows)]
            fs::copy(built("stand-in"), &path).unwrap();
        }
        path
    }

    /// A copy of the program under test, in `folder`.
    pub fn install_in(&self, folder: &str) -> PathBuf {
        let program = self.folder(folder).join(format!("pitlane{EXE_SUFFIX}"));
        if cfg!(windows) {
            fs::copy(built("pitlane"), &program).unwrap();
        } else {
            // By another process, for the reason given in `script`.
            self.run(self.command("install").arg(built("pitlane")).arg(&program))
                .succeeded();
        }
        program
    }

    /// Its input is a pipe, since a stand-in ends with its input.
    pub fn stand_in_command(&self, name: &str) -> Command {
        let mut command = self.command(self.stand_in(name));
        command.stdin(Stdio::piped());
        command
    }

    /// A stand-in that runs in the project folder `project`.
    pub fn agent(&self, name: &str, project: &str) -> Running {
        Running::start(
            self.stand_in_command(name)
                .current_dir(self.folder(project)),
        )
    }
}

/// A lab whose background service is stopped even if the test fails.
#[derive(Default)]
pub struct ServiceLab(pub Lab);

impl Drop for ServiceLab {
    fn drop(&mut self) {
        self.0.cli(&["service", "stop"]);
    }
}

/// A command that has run to its end.
#[derive(Debug)]
pub struct Ran {
    pub code: Option<i32>,
    pub out: String,
    pub errors: String,
}

impl Ran {
    /// Its output.
    #[track_caller]
    pub fn succeeded(self) -> String {
        assert_eq!(self.code, Some(0), "{self:#?}");
        self.out
    }

    /// Its complaint.
    #[track_caller]
    pub fn failed(self) -> String {
        assert_eq!(self.code, Some(1), "{self:#?}");
        self.errors
    }

    #[track_caller]
    pub fn succeeded_with(self, words: &str) {
        let out = self.succeeded();
        assert!(out.contains(words), "no {words:?} in: {out}");
    }

    #[track_caller]
    pub fn failed_with(self, words: &str) {
        let errors = self.failed();
        assert!(errors.contains(words), "no {words:?} in: {errors}");
    }
}

pub fn append(path: &Path, bytes: impl AsRef<[u8]>) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    File::options()
        .create(true)
        .append(true)
        .open(path)
        .unwrap()
        .write_all(bytes.as_ref())
        .unwrap();
}
