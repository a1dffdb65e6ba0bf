//! Runs other programs: never through a shell, and never without a time limit.

use std::io::Read;
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use anyhow::{Context, bail};

use crate::text::{last_part, one_line};

const USUAL_LIMIT: Duration = Duration::from_secs(2);
/// More output than this is cut off.
const MAX_OUTPUT_BYTES: u64 = 8 << 20;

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
            limit: USUAL_LIMIT,
        }
    }

    pub fn with(mut self, name: &str, value: Option<&str>) -> Self {
        self.variables
            .extend(value.map(|value| (name.to_owned(), value.to_owned())));
        self
    }

    pub fn within(self, limit: Duration) -> Self {
        Self { limit, ..self }
    }

    /// Its standard output, if it succeeds in time.
    pub fn run(&self) -> anyhow::Result<String> {
        let name = last_part(&self.program);
        let mut command = Command::new(&self.program);
        command
            .args(&self.arguments)
            .envs(self.variables.iter().cloned());
        #[cfg(windows)]
        std::os::windows::process::CommandExt::creation_flags(
            &mut command,
            windows_sys::Win32::System::Threading::CREATE_NO_WINDOW,
        );
        let mut child = command
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .with_context(|| format!("cannot run {name}"))?;
        let deadline = Instant::now() + self.limit;
        let [output, errors] = [drain(child.stdout.take()), drain(child.stderr.take())];
        let output = output.recv_timeout(self.limit).ok();
        loop {
            match (child.try_wait()?, &output) {
                (Some(status), Some(output)) if status.success() => return Ok(output.clone()),
                (Some(status), Some(output)) => {
                    let errors = errors
                        .recv_timeout(Duration::from_millis(100))
                        .unwrap_or_default();
                    let said = if errors.trim().is_empty() {
                        output
                    } else {
                        &errors
                    };
                    bail!("{name} failed ({status}): {}", one_line(said));
                }
                _ if Instant::now() >= deadline => {
                    child.kill().and_then(|()| child.wait())?;
                    bail!(
                        "{name} gave no answer in {}",
                        humantime::format_duration(self.limit)
                    );
                }
                _ => std::thread::sleep(Duration::from_millis(1)),
            }
        }
    }
}

fn drain(pipe: Option<impl Read + Send + 'static>) -> mpsc::Receiver<String> {
    let (done, text) = mpsc::channel();
    std::thread::spawn(move || {
        let mut bytes = Vec::new();
        // What was read before an error is still worth having.
        let _ = pipe.map(|pipe| pipe.take(MAX_OUTPUT_BYTES).read_to_end(&mut bytes));
        done.send(String::from_utf8_lossy(&bytes).into_owned())
    });
    text
}

/// Whether an error of [`Call::run`] means that the program is not installed.
pub fn is_missing(error: &anyhow::Error) -> bool {
    error
        .downcast_ref::<std::io::Error>()
        .is_some_and(|error| error.kind() == std::io::ErrorKind::NotFound)
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn each_way_to_fail_names_its_cause() {
        let error = |call: Call| format!("{:#}", call.run().unwrap_err());
        assert_eq!(Call::new("echo", ["$HOME; x"]).run().unwrap(), "$HOME; x\n");
        assert_eq!(
            error(Call::new("sleep", ["60"]).within(Duration::from_millis(20))),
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
            .within(Duration::from_secs(30));
        assert_eq!(flood.run().unwrap().len(), 8 << 20);
    }
}
