//! A terminal's own notification, asked for with an escape sequence. Its click lands on the right
//! tab, and it crosses SSH. No terminal says whether it has shown one.

use pitlane_core::alerts::Banner;
use pitlane_core::process::Process;

use super::reach::Reach;
use crate::desktop::ancestry::is_name_of;
use crate::desktop::machine::LocalMachine;
use crate::desktop::terminal::Terminal;
use crate::desktop::tty;

/// Terminals drop a sequence that is much longer.
const MAX_TEXT_CHARS: usize = 240;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Dialect {
    Osc9,
    Osc99,
    Osc777,
}

#[derive(Debug, PartialEq)]
struct KnownTerminal {
    title: &'static str,
    /// How the names of its processes and its variables' values begin.
    name: &'static str,
    dialect: Dialect,
}

const KNOWN_TERMINALS: [KnownTerminal; 4] = [
    KnownTerminal {
        title: "Ghostty",
        name: "ghostty",
        dialect: Dialect::Osc777,
    },
    KnownTerminal {
        title: "iTerm2",
        name: "iterm",
        dialect: Dialect::Osc9,
    },
    KnownTerminal {
        title: "kitty",
        name: "kitty",
        dialect: Dialect::Osc99,
    },
    KnownTerminal {
        title: "WezTerm",
        name: "wezterm",
        dialect: Dialect::Osc777,
    },
];

/// `None` if its terminal has no such notifications, or cannot be written to.
pub fn send(banner: &Banner, process: &Process) -> Option<Reach> {
    let terminal = Terminal::of(process, &LocalMachine).ok()?;
    // A multiplexer would swallow the sequence, so it goes to the client's terminal.
    let outermost = terminal.outermost_process()?;
    let known = terminal_of(outermost)?;
    let is_written = tty::write(outermost, &encode(banner, known.dialect)).ok()?;
    is_written.then_some(Reach::HandedTo(known.title))
}

fn terminal_of(process: &Process) -> Option<&'static KnownTerminal> {
    let ancestors = process.ancestors.iter().map(|ancestor| &*ancestor.name);
    // Of these, SSH passes on the last two.
    let variables = ["TERM_PROGRAM", "TERM", "LC_TERMINAL"]
        .into_iter()
        .filter_map(|name| Some(process.variable(name)?.trim_start_matches("xterm-")));
    let mut names = ancestors.chain(variables);
    names.find_map(|name| {
        KNOWN_TERMINALS
            .iter()
            .find(|known| is_name_of(name, known.name))
    })
}

fn encode(banner: &Banner, dialect: Dialect) -> String {
    let (title, body) = (plain(&banner.title), plain(&banner.body));
    match dialect {
        // A text that began with a number and a semicolon would be a command.
        Dialect::Osc9 => format!("\x1b]9;Pitlane: {title}. {body}\x1b\\"),
        Dialect::Osc99 => {
            let id = format!("i=pitlane{}", banner.number);
            format!("\x1b]99;{id}:d=0;{title}\x1b\\\x1b]99;{id}:d=1:p=body;{body}\x1b\\")
        }
        // A semicolon would end the field. The Greek question mark looks the same.
        Dialect::Osc777 => {
            let [title, body] = [title, body].map(|text| text.replace(';', "\u{37e}"));
            format!("\x1b]777;notify;{title};{body}\x1b\\")
        }
    }
}

/// A control character could end the sequence and begin another.
fn plain(text: &str) -> String {
    let letters = text.chars().take(MAX_TEXT_CHARS);
    let mut plain: String = letters
        .map(|letter| if letter.is_control() { ' ' } else { letter })
        .collect();
    if text.chars().count() > MAX_TEXT_CHARS {
        plain.push('…');
    }
    plain
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_text_leaves_its_field() {
        let banner = Banner {
            number: 3,
            kind: pitlane_shared::AlertKind::Done,
            session: None,
            request: None,
            title: "4;1\x07\x1b]52".into(),
            body: "a; b\u{9c}\nc".into(),
        };
        let [nine, kitty, rxvt] = [Dialect::Osc9, Dialect::Osc99, Dialect::Osc777]
            .map(|dialect| encode(&banner, dialect));
        assert_eq!(nine, "\x1b]9;Pitlane: 4;1  ]52. a; b  c\x1b\\");
        assert_eq!(
            kitty,
            "\x1b]99;i=pitlane3:d=0;4;1  ]52\x1b\\\x1b]99;i=pitlane3:d=1:p=body;a; b  c\x1b\\"
        );
        assert_eq!(rxvt, "\x1b]777;notify;4\u{37e}1  ]52;a\u{37e} b  c\x1b\\");
        assert!(plain(&"é".repeat(999)).ends_with("é…"));
    }

    #[test]
    fn a_terminal_at_the_other_end_of_ssh_is_known_by_its_variables() {
        let title = |name, value: &str| {
            let process = Process {
                environment: vec![(name, value.to_owned())],
                ..Process::default()
            };
            terminal_of(&process).map(|known| known.title)
        };
        assert_eq!(title("TERM", "xterm-ghostty"), Some("Ghostty"));
        assert_eq!(title("TERM", "xterm-kitty"), Some("kitty"));
        assert_eq!(title("LC_TERMINAL", "iTerm2"), Some("iTerm2"));
        assert_eq!(title("TERM_PROGRAM", "WezTerm"), Some("WezTerm"));
        assert_eq!(title("TERM", "xterm-256color"), None);
    }
}
