//! Runs other programs: never through a shell, and never without a time limit.

use std::io::{self, Read};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use anyhow::{Context, bail};
use pitlane_core::text::{last_part, one_line};

const DEFAULT_TIME_LIMIT: Duration = Duration::from_secs(2);
/// More output than this is cut off.
const MAX_OUTPUT_BYTES: u64 = 8 << 20;
/// How long the error output of a program that has failed is waited for.
const ERROR_OUTPUT_WAIT: Duration = Duration::from_millis(100);
const EXIT_POLL_INTERVAL: Duration = Duration::from_millis(1);

/// A program to run, with its arguments, extra environment variables and time limit.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Call {
    pub program: String,
    pub arguments: Vec<String>,
    pub variables: Vec<(String, String)>,
    pub limit: Duration,
}

impl Call {
    pub fn new<S: AsRef<str>>(program: &str, arguments: impl IntoIterator<Item = S>) -> Self {
        let arguments = arguments
            .into_iter()
            .map(|argument| argument.as_ref().to_owned())
            .collect();
        Self {
            program: program.to_owned(),
            arguments,
            variables: Vec::new(),
            limit: DEFAULT_TIME_LIMIT,
        }
    }

    /// Sets an environment variable, unless `value` is `None`.
    pub fn with_variable(mut self, name: &str, value: Option<&str>) -> Self {
        if let Some(value) = value {
            self.variables.push((name.to_owned(), value.to_owned()));
        }
        self
    }

    pub fn with_time_limit(self, limit: Duration) -> Self {
        Self { limit, ..self }
    }

    /// Runs the program and returns its standard output, if it succeeds in time.
    pub fn run(&self) -> anyhow::Result<String> {
        let name = last_part(&self.program);
        let mut child = self.spawn().with_context(|| format!("cannot run {name}"))?;
        let deadline = Instant::now() + self.limit;
        let stdout = read_in_background(child.stdout.take());
        let stderr = read_in_background(child.stderr.take());
        let output = stdout.recv_timeout(self.limit).ok();
        loop {
            if let Some(status) = child.try_wait()?
                && let Some(output) = output
            {
                if status.success() {
                    return Ok(output);
                }
                let errors = stderr.recv_timeout(ERROR_OUTPUT_WAIT).unwrap_or_default();
                let message = if errors.trim().is_empty() {
                    output
                } else {
                    errors
                };
                bail!("{name} failed ({status}): {}", one_line(&message));
            }
            if Instant::now() >= deadline {
                child.kill()?;
                child.wait()?;
                let limit = humantime::format_duration(self.limit);
                let message = format!("{name} gave no answer in {limit}");
                return Err(io::Error::new(io::ErrorKind::TimedOut, message).into());
            }
            std::thread::sleep(EXIT_POLL_INTERVAL);
        }
    }

    fn spawn(&self) -> std::io::Result<Child> {
        let mut command = Command::new(&self.program);
        command
            .args(&self.arguments)
            .envs(self.variables.iter().cloned())
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        #[cfg(windows)]
        std::os::windows::process::CommandExt::creation_flags(
            &mut command,
            windows_sys::Win32::System::Threading::CREATE_NO_WINDOW,
        );
        command.spawn()
    }
}

/// Reads a pipe to its end on a new thread, and then sends the whole text.
fn read_in_background(pipe: Option<impl Read + Send + 'static>) -> mpsc::Receiver<String> {
    let (sender, receiver) = mpsc::channel();
    std::thread::spawn(move || {
        let mut bytes = Vec::new();
        if let Some(pipe) = pipe {
            // What was read before an error is still worth having.
            let _ = pipe.take(MAX_OUTPUT_BYTES).read_to_end(&mut bytes);
        }
        sender.send(String::from_utf8_lossy(&bytes).into_owned())
    });
    receiver
}

/// What a program on `PATH` prints for `--version`.
pub fn version_text(program: &str) -> Option<String> {
    // Some agents take many seconds to start.
    const TIME_LIMIT: Duration = Duration::from_secs(20);
    let ask = |program: &str| {
        Call::new(program, ["--version"])
            .with_time_limit(TIME_LIMIT)
            .run()
            .ok()
    };
    let answer = ask(program);
    // npm's launchers on Windows are batch files.
    if answer.is_none() && cfg!(windows) {
        return ask(&format!("{program}.cmd"));
    }
    answer
}

/// Whether an error of [`Call::run`] means that the program is not installed.
pub fn is_missing(error: &anyhow::Error) -> bool {
    kind_of(error) == Some(io::ErrorKind::NotFound)
}

/// Whether an error of [`Call::run`] means that the program gave no answer in time.
pub fn has_timed_out(error: &anyhow::Error) -> bool {
    kind_of(error) == Some(io::ErrorKind::TimedOut)
}

fn kind_of(error: &anyhow::Error) -> Option<io::ErrorKind> {
    error.downcast_ref::<io::Error>().map(io::Error::kind)
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn each_way_to_fail_names_its_cause() {
        let error = |call: Call| format!("{:#}", call.run().unwrap_err());
        assert_eq!(Call::new("echo", ["$HOME; x"]).run().unwrap(), "$HOME; x\n");
        assert_eq!(
            error(Call::new("sleep", ["60"]).with_time_limit(Duration::from_millis(20))),
            "sleep gave no answer in 20ms"
        );
        assert!(error(Call::new("sh", ["-c", "echo why >&2; exit 3"])).ends_with("3): why"));
        assert!(is_missing(
            &Call::new("no-such-program", [""]).run().unwrap_err()
        ));
    }

    #[test]
    fn output_past_the_limit_is_cut() {
        let flood = Call::new("sh", ["-c", "head -c 9000000 /dev/zero; true"])
            .with_time_limit(Duration::from_secs(30));
        assert_eq!(flood.run().unwrap().len(), 8 << 20);
    }
}
