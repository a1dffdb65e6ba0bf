//! Reads what `launchctl print` says of a service.

#[derive(Debug, PartialEq, Eq)]
pub struct Job<'a> {
    pub is_running: bool,
    /// In launchd's words, such as `78: EX_CONFIG`. `None` if it has never failed.
    pub last_failure: Option<&'a str>,
}

impl<'a> Job<'a> {
    pub fn parse(printed: &'a str) -> Self {
        // Sections inside it have keys of the same names, and are indented further.
        let value = |key: &str| {
            printed.lines().find_map(|line| {
                line.strip_prefix('\t')?
                    .strip_prefix(key)?
                    .strip_prefix(" = ")
            })
        };
        let exit = value("last exit code").filter(|code| !["0", "(never exited)"].contains(code));
        Self {
            is_running: value("state") == Some("running"),
            last_failure: value("last terminating signal").or(exit),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn printed(state: &str, exit: &str) -> String {
        format!(
            "gui/501/dev.pitlane.sampler = {{\n\tactive count = 1\n\ttype = LaunchAgent\n\
             \tresource coalition = {{\n\t\tstate = active\n\t}}\n\tstate = {state}\n\n\
             \truns = 3\n\t{exit}\n}}\n"
        )
    }

    #[test]
    fn the_state_and_the_last_failure_are_the_service_s_own() {
        for (state, exit, is_running, last_failure) in [
            ("running", "last exit code = (never exited)", true, None),
            ("not running", "last exit code = 0", false, None),
            (
                "spawn scheduled",
                "last exit code = 78: EX_CONFIG",
                false,
                Some("78: EX_CONFIG"),
            ),
            (
                "not running",
                "last terminating signal = Killed: 9",
                false,
                Some("Killed: 9"),
            ),
        ] {
            let expected = Job {
                is_running,
                last_failure,
            };
            assert_eq!(Job::parse(&printed(state, exit)), expected);
        }
    }
}
