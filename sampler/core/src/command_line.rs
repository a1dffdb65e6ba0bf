//! Tells which of a session's commands a process runs, through each agent's quoting and wrapping.

use crate::process::Process;
use crate::text::{last_part, words};

const SCRIPT_FLAGS: [&str; 5] = ["-c", "-lc", "-ic", "/c", "-Command"];
const QUOTES: [char; 3] = ['\'', '"', '\\'];
const OPERATORS: [char; 9] = [';', '&', '|', '<', '>', '(', ')', '{', '}'];
/// What agents put right before and after a command, where they do not give it lines of its own.
const OPENINGS: [&str; 5] = ["eval", "-c", "-lc", "{", "("];
const CLOSINGS: [&str; 5] = ["}", "; }", ")", "< /dev/null", "&& pwd"];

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
    // A script that has the lines `make` and `make test` holds either of them too.
    if fitting.iter().all(|command| is_shell_for(process, command)) {
        let longest = fitting.iter().map(|command| command.len()).max()?;
        fitting.retain(|command| command.len() == longest);
    }
    match fitting[..] {
        [command] => Some(command),
        _ => None,
    }
}

/// Whether the process is at work on something else than `command`, so that its children are too.
pub fn runs_another(process: &Process, command: &str, commands: &[String]) -> bool {
    match command_of(process, commands, true) {
        Some(own) => own != command,
        // Its call may have yet to reach the log.
        None => scripts(process).next().is_some() && !is_shell_for(process, command),
    }
}

/// What the process was given to run, as in `bash -lc SCRIPT`.
fn scripts(process: &Process) -> impl Iterator<Item = &str> {
    process
        .arguments
        .windows(2)
        .filter(|pair| SCRIPT_FLAGS.contains(&pair[0].as_str()))
        .map(|pair| pair[1].as_str())
}

fn is_shell_for(process: &Process, command: &str) -> bool {
    scripts(process).any(|script| script_holds(script, command))
}

/// Whether the script is the command in an agent's wrapping, and not a longer one that holds it.
fn script_holds(script: &str, command: &str) -> bool {
    let is_cut = command.ends_with('…');
    let mut wanted = tokens(command);
    if is_cut {
        wanted.pop();
    }
    let mut script_tokens = Vec::new();
    let mut line_breaks = vec![0];
    for line in script.lines() {
        script_tokens.extend(tokens(line));
        line_breaks.push(script_tokens.len());
    }
    let can_start_at = |index: usize| {
        line_breaks.contains(&index) || OPENINGS.contains(&script_tokens[index - 1].as_str())
    };
    let can_end_at = |index: usize| {
        let follows = |closing: &&str| script_tokens[index..].starts_with(&tokens(closing));
        is_cut || line_breaks.contains(&index) || CLOSINGS.iter().any(follows)
    };
    !wanted.is_empty()
        && script_tokens
            .windows(wanted.len())
            .enumerate()
            .any(|(index, part)| {
                part == wanted && can_start_at(index) && can_end_at(index + wanted.len())
            })
}

/// Words and operators, less the quotes, which each agent writes in its own way.
fn tokens(text: &str) -> Vec<String> {
    let mut spaced = String::new();
    for letter in text.chars().filter(|letter| !QUOTES.contains(letter)) {
        if OPERATORS.contains(&letter) {
            spaced.extend([' ', letter, ' ']);
        } else {
            spaced.push(letter);
        }
    }
    spaced.split_whitespace().map(String::from).collect()
}

/// Whether the process is the command's last program, which a shell turns itself into. Only
/// letters and digits count, since the shell has taken the quotes and the program's folder is not
/// known.
fn is_program_of(process: &Process, command: &str) -> bool {
    let invocation = process.invocation();
    let arguments = invocation
        .arguments
        .iter()
        .flat_map(|argument| words(argument));
    let own: Vec<&str> = words(last_part(invocation.path)).chain(arguments).collect();
    let is_cut = command.ends_with('…');
    let mut wanted: Vec<&str> = words(command).collect();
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
        let trapped = "(\n  trap 'jobs -p' EXIT\nmake test\n)\nexit";
        let cases: [(&[&str], &str); 11] = [
            (&["bash", "-c", trapped], "make test"),
            (&["bash", "-c", "eval 'make' && pwd -P"], "make"),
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
        let cases: [(&[&str], &str); 10] = [
            (&["sh", "-c", "make && git push"], "git push"),
            (&["sh", "-c", "make && git push"], "make"),
            (&["sh", "-c", "echo git push"], "git push"),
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
        assert_eq!(which(&["npm", "test"], &commands), None);
        let commands = ["npm test", "cd app npm test"];
        let found = which(&["sh", "-c", "cd app\nnpm test"], &commands);
        assert_eq!(found.as_deref(), Some("cd app npm test"));
    }
}
