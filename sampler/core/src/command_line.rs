//! Tells which of a session's commands a process runs, through each agent's quoting and wrapping.

use crate::process::Process;
use crate::text::last_part;

const SCRIPT_FLAGS: [&str; 5] = ["-c", "-lc", "-ic", "/c", "-Command"];
const QUOTES: [char; 3] = ['\'', '"', '\\'];
/// Each of these ends a command's arguments.
const OPERATORS: [char; 10] = [';', '&', '|', '<', '>', '(', ')', '{', '}', '\n'];

/// The one of `commands` that the process runs, or `None` if it could be any of several.
/// A process that has not settled counts only if it is a shell.
pub fn command_of<'a>(
    process: &Process,
    commands: &'a [String],
    is_settled: bool,
) -> Option<&'a str> {
    let mut fitting: Vec<&str> = commands
        .iter()
        .map(String::as_str)
        .filter(|command| {
            is_shell_for(process, command) || (is_settled && is_program_of(process, command))
        })
        .collect();
    // A script that holds `make && make test` also holds `make`.
    if fitting.iter().all(|command| is_shell_for(process, command)) {
        let longest = fitting.iter().map(|command| command.len()).max()?;
        fitting.retain(|command| command.len() == longest);
    }
    match fitting[..] {
        [command] => Some(command),
        _ => None,
    }
}

/// Whether the process was given the command as a script, as in `bash -lc COMMAND`.
fn is_shell_for(process: &Process, command: &str) -> bool {
    process
        .arguments
        .windows(2)
        .any(|pair| SCRIPT_FLAGS.contains(&pair[0].as_str()) && script_holds(&pair[1], command))
}

/// Whether the script has the command's words, with no further argument after them.
fn script_holds(script: &str, command: &str) -> bool {
    let is_cut = command.ends_with('…');
    let script = script.replace(QUOTES, "");
    let command = command.replace(QUOTES, "");
    let mut wanted: Vec<&str> = command
        .split(OPERATORS)
        .flat_map(str::split_whitespace)
        .collect();
    if is_cut {
        wanted.pop();
    }
    let mut seen = Vec::new();
    let mut is_held = false;
    for simple_command in script.split(OPERATORS) {
        for word in simple_command.split_whitespace() {
            seen.push(word);
            is_held |= is_cut && seen.ends_with(&wanted);
        }
        is_held |= seen.ends_with(&wanted);
    }
    is_held && !wanted.is_empty()
}

/// Whether the process is the command's last program, which a shell turns itself into.
fn is_program_of(process: &Process, command: &str) -> bool {
    let invocation = process.invocation();
    let arguments = invocation
        .arguments
        .iter()
        .flat_map(|argument| bare_words(argument));
    let own: Vec<&str> = bare_words(last_part(invocation.path))
        .chain(arguments)
        .collect();
    let is_cut = command.ends_with('…');
    let mut wanted: Vec<&str> = bare_words(command).collect();
    if is_cut {
        wanted.pop();
    }
    if own.is_empty() || wanted.is_empty() {
        return false;
    }
    if is_cut {
        own.starts_with(&wanted)
    } else {
        wanted.ends_with(&own)
    }
}

/// Only letters and digits, since the shell has taken the quotes and the program's folder is not known.
fn bare_words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|letter: char| !letter.is_alphanumeric())
        .filter(|word| !word.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn which(arguments: &[&str], commands: &[&str]) -> Option<String> {
        let process = Process {
            arguments: arguments.iter().map(|word| word.to_string()).collect(),
            ..Process::default()
        };
        let commands: Vec<String> = commands.iter().map(|text| text.to_string()).collect();
        command_of(&process, &commands, true).map(String::from)
    }

    #[test]
    fn a_command_is_found_through_its_wrapping() {
        let quoted = r#"source x && eval 'echo '"'"'a b'"'"'' < /dev/null"#;
        let braced = "shopt -u extglob; { make test; }; code=$?";
        let cases: [(&[&str], &str); 9] = [
            (&["bash", "-c", quoted], "echo 'a b'"),
            (&["bash", "-c", braced], "make test"),
            (&["bash", "-c", "(\ncd app\nmake\n)\nexit"], "cd app make"),
            (
                &["bash", "-c", "make 2>&1 | tail -5"],
                "make 2>&1 | tail -5",
            ),
            (&["sandbox", "--", "bash", "-lc", "make test"], "make test"),
            (&["sh", "-c", "make one two three"], "make one tw…"),
            (&["node", "/usr/bin/npm", "test"], "cd app && npm test"),
            (&["/bin/sh", "./deploy.sh"], "./deploy.sh"),
            (&["cargo", "test", "--workspace"], "cargo test --works…"),
        ];
        for (arguments, command) in cases {
            assert_eq!(which(arguments, &[command]).as_deref(), Some(command));
        }
    }

    #[test]
    fn a_process_that_only_resembles_it_is_not() {
        let cases: [(&[&str], &str); 7] = [
            (&["git", "status", "--porcelain"], "git status"),
            (&["git", "status"], "git status && git push"),
            (&["notify-send", "It wants rm -rf build"], "rm -rf build"),
            (&["sh", "-c", "tools notify"], "ls"),
            (&["sh", "-c", "true"], "…"),
            (&["sh", "-c", "rm -rf build && make"], "rm -rf ."),
            (&["sh", "-c", "git push --dry-run && make"], "git push"),
        ];
        for (arguments, command) in cases {
            assert_eq!(which(arguments, &[command]), None, "{command}");
        }
    }

    #[test]
    fn of_two_commands_that_fit_a_shell_runs_the_longer_and_a_program_tells_nothing() {
        let commands = ["npm test", "cd app && npm test"];
        for command in commands {
            let shell = ["sh", "-c", command];
            assert_eq!(which(&shell, &commands).as_deref(), Some(command));
        }
        assert_eq!(which(&["npm", "test"], &commands), None);
    }
}
