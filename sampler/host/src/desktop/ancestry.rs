//! Recognises the programs that a process runs under.

use pitlane_core::process::Process;

/// Whether one of the process's ancestors is `program`.
///
/// A terminal's variables are inherited by everything that it starts, including other terminals,
/// so only ancestry is reliable.
pub fn is_under(process: &Process, program: &str) -> bool {
    process
        .ancestors
        .iter()
        .any(|ancestor| is_name_of(&ancestor.name, program))
}

/// Whether a process called `name` belongs to `program`.
///
/// A prefix is enough, because names often have a suffix, as in `tmux: server` and `footclient`.
pub fn is_name_of(name: &str, program: &str) -> bool {
    let name = name.to_lowercase();
    let Some(suffix) = name.strip_prefix(program) else {
        return false;
    };
    if program != "code" {
        return true;
    }
    // Other programs start with `code` too, so only VS Code's own suffixes count.
    ["", ".exe", "-insiders", "-oss", "-server"].contains(&suffix) || suffix.starts_with(' ')
}
