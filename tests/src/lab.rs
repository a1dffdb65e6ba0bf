//! A scratch home, and the processes that a test starts in it.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};

/// A program that `cargo xtask` has built beside the tests.
pub fn built(name: &str) -> PathBuf {
    let me = std::env::current_exe().unwrap();
    let found = me
        .ancestors()
        .skip(1)
        .take(2)
        .map(|folder| folder.join(name))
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

pub struct Lab {
    pub home: PathBuf,
    pub variables: Vec<(String, String)>,
    _folder: tempfile::TempDir,
}

impl Default for Lab {
    fn default() -> Self {
        // Short, since the paths of sockets in it may not pass about a hundred bytes.
        let folder = tempfile::Builder::new()
            .prefix("lab")
            .tempdir_in("/tmp")
            .unwrap();
        let home = folder.path().canonicalize().unwrap();
        let mut lab = Self {
            variables: Vec::new(),
            _folder: folder,
            home: home.clone(),
        };
        lab.set("HOME", home.display());
        lab.set("TMUX_TMPDIR", home.display());
        lab.set(
            "PATH",
            format!(
                "{}/bin:/usr/bin:/bin:/usr/local/bin:/opt/homebrew/bin",
                home.display()
            ),
        );
        lab.set("PITLANE_PROCESS_ROOT", std::process::id());
        [
            ("LANG", "C.UTF-8"),
            ("TERM", "xterm-256color"),
            ("SHELL", "/bin/bash"),
        ]
        .into_iter()
        .for_each(|(name, value)| lab.set(name, value));
        lab
    }
}

impl Lab {
    /// For every process started from now on.
    pub fn set(&mut self, name: &str, value: impl ToString) {
        self.variables.retain(|(other, _)| other != name);
        self.variables.push((name.into(), value.to_string()));
    }

    pub fn path(&self, path: impl AsRef<Path>) -> PathBuf {
        self.home.join(path)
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
    pub fn script(&self, name: &str, body: &str) {
        // Written by another process: a descriptor of ours could be inherited by a parallel test's fork, and make it "busy".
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

    /// The stand-in, on `PATH` under an agent's name.
    pub fn stand_in(&self, name: &str) -> PathBuf {
        let link = self.folder("bin").join(name);
        if !link.exists() {
            std::os::unix::fs::symlink(built("stand-in"), &link).unwrap();
        }
        link
    }

    /// A stand-in that runs in the project folder `project`.
    pub fn agent(&self, name: &str, project: &str) -> Running {
        Running::start(
            self.command(self.stand_in(name))
                .current_dir(self.folder(project))
                .stdin(Stdio::piped()),
        )
    }
}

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
}

/// A process that ends with the test.
pub struct Running(pub Child);

impl Running {
    pub fn start(command: &mut Command) -> Self {
        Self(
            command.spawn().unwrap_or_else(|error| {
                panic!("cannot start {:?}: {error}", command.get_program())
            }),
        )
    }

    pub fn quietly(command: &mut Command) -> Self {
        Self::start(command.stdout(Stdio::null()).stderr(Stdio::null()))
    }

    pub fn pid(&self) -> u32 {
        self.0.id()
    }

    pub fn tell(&mut self, line: &str) {
        writeln!(self.0.stdin.as_mut().unwrap(), "{line}").unwrap();
    }

    pub fn signal(&self, signal: Signal) {
        send_signal(self.pid(), signal);
    }

    pub fn exit_code(&mut self) -> Option<i32> {
        crate::wait_until("a process to end", || {
            self.0.try_wait().unwrap().ok_or("it runs")
        })
        .code()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// Only for a process that the test has started.
pub fn send_signal(pid: u32, signal: Signal) {
    let _ = kill_process(Pid::from_raw(pid as i32).unwrap(), signal);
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

/// A field of `/proc/PID/stat`, numbered as in proc(5).
pub fn stat_field(pid: u32, number: usize) -> Option<String> {
    Some(
        fs::read_to_string(format!("/proc/{pid}/stat"))
            .ok()?
            .rsplit_once(')')?
            .1
            .split_whitespace()
            .nth(number - 3)?
            .to_owned(),
    )
}

/// The process and all below it. Linux only.
pub fn family(pid: u32) -> Vec<u32> {
    let pids = fs::read_dir("/proc")
        .unwrap()
        .filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
    let parents: Vec<(u32, u32)> = pids
        .filter_map(|pid| Some((pid, stat_field(pid, 4)?.parse().ok()?)))
        .collect();
    let mut family = vec![pid];
    for place in 0.. {
        let Some(&parent) = family.get(place) else {
            break;
        };
        family.extend(
            parents
                .iter()
                .filter(|(_, other)| *other == parent)
                .map(|(child, _)| child),
        );
    }
    family
}
