//! A tmux server of the test's own.

use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Duration;

use crate::lab::Lab;
use crate::process::Running;
use crate::{wait_for, wait_until};

pub struct Tmux<'a> {
    lab: &'a Lab,
    pub socket: PathBuf,
    _server: Running,
}

impl<'a> Tmux<'a> {
    pub fn start(lab: &'a Lab, name: &str) -> Self {
        let socket = lab.path(name);
        // In the foreground, so that it stays a descendant of the test.
        let server = Running::quietly(
            lab.command("tmux")
                .args(["-f", "/dev/null", "-D", "-S"])
                .arg(&socket),
        );
        wait_for("tmux to listen", || {
            std::os::unix::net::UnixStream::connect(&socket).is_ok()
        });
        Self {
            lab,
            socket,
            _server: server,
        }
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self.lab.command("tmux");
        command.arg("-S").arg(&self.socket).args(arguments);
        command
    }

    #[track_caller]
    pub fn run(&self, arguments: &[&str]) -> String {
        self.lab
            .run(&mut self.command(arguments))
            .succeeded()
            .trim_end()
            .to_owned()
    }

    /// Runs `program` in the pane that `how` makes, a `new-session` say. Returns the pane and its
    /// PID.
    pub fn open(&self, how: &[&str], project: &str, program: &[&str]) -> (String, u32) {
        let folder = self.lab.folder(project);
        let options = ["-d", "-P", "-F", "#{pane_id} #{pane_pid}"];
        let start = ["-c", folder.to_str().unwrap(), "env"];
        let made = self.run(&[how, &options, &start, program].concat());
        let (pane, pid) = made.split_once(' ').unwrap();
        (pane.into(), pid.parse().unwrap())
    }

    /// A client on a terminal of its own, which `script` gives it. It can be told keys.
    pub fn attach(&self, options: &str) -> Running {
        let attach = format!("tmux -S '{}' attach {options}", self.socket.display());
        let mut script = self.lab.command("script");
        script.args(["-qfc", &attach, "/dev/null"]);
        Running::quietly(script.stdin(Stdio::piped()))
    }

    /// The pane that its one client shows.
    pub fn shown_pane(&self) -> String {
        self.run(&["list-clients", "-F", "#{pane_id}"])
    }

    /// Whether the bell has rung in the pane's window.
    pub fn has_rung(&self, pane: &str) -> bool {
        self.run(&["display", "-p", "-t", pane, "#{window_bell_flag}"]) == "1"
    }

    pub fn screen(&self, pane: &str) -> String {
        self.run(&["capture-pane", "-p", "-t", pane])
    }

    #[track_caller]
    pub fn wait_for_text(&self, pane: &str, text: &str) {
        // As lines, so that a failure prints the screen legibly.
        wait_until(text, || {
            let screen = self.screen(pane);
            if screen.contains(text) {
                Ok(())
            } else {
                Err(screen.lines().map(String::from).collect::<Vec<_>>())
            }
        });
    }

    #[track_caller]
    pub fn enter(&self, pane: &str, line: &str) {
        self.keys(pane, &["-l", line]);
        self.wait_for_text(pane, line);
        // An Enter that follows at once is taken for a part of a paste.
        std::thread::sleep(Duration::from_millis(500));
        self.keys(pane, &["Enter"]);
    }

    pub fn keys(&self, pane: &str, keys: &[&str]) {
        self.run(&[&["send-keys", "-t", pane], keys].concat());
    }
}
