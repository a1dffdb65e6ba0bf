//! Builds command lines for the user's shell, quoted so that a path is never read as code.

/// Quotes one word. It returns `None` for text that no shell can be given.
pub fn quote(word: &str) -> Option<String> {
    if word.contains(char::is_control) {
        return None;
    }
    if cfg!(windows) {
        return Some(quote_for_powershell(word));
    }
    shlex::try_quote(word).ok().map(String::from)
}

/// A command line that changes to `folder` and then runs `command`.
pub fn in_folder(folder: &str, command: &str) -> Option<String> {
    let folder = quote(folder)?;
    let separator = if cfg!(windows) { ";" } else { " &&" };
    Some(format!("cd {folder}{separator} {command}"))
}

/// A command line that runs `command` with a variable set.
pub fn with_variable(name: &str, value: &str, command: &str) -> Option<String> {
    let value = quote(value)?;
    Some(if cfg!(windows) {
        format!("$env:{name} = {value}; {command}")
    } else {
        format!("{name}={value} {command}")
    })
}

/// The command line for an agent to run as a hook.
pub fn hook_command(program: &str, arguments: &str) -> anyhow::Result<String> {
    if cfg!(windows) {
        return Ok(format!("{} {arguments}", program_for_any_shell(program)?));
    }
    // If the program is deleted, its hooks must not print errors in every session.
    Ok(format!(
        "{} {arguments} 2>/dev/null || true",
        shlex::try_quote(program)?
    ))
}

/// On Windows an agent may run a hook in PowerShell, Git Bash or `cmd`. All take forward slashes.
/// PowerShell reads a word that begins with a quote as mere text, so each folder is quoted by
/// itself.
fn program_for_any_shell(program: &str) -> anyhow::Result<String> {
    let is_plain = |letter: char| letter.is_alphanumeric() || "-_.:".contains(letter);
    let mut parts = Vec::new();
    for part in program.trim_start_matches(r"\\?\").split(['\\', '/']) {
        anyhow::ensure!(
            !part.contains(['$', '`', '%', '“', '”', '„']),
            "no one command fits every shell for a path with `{part}` in it; move Pitlane elsewhere"
        );
        let quote = if part.chars().all(is_plain) { "" } else { "\"" };
        parts.push(format!("{quote}{part}{quote}"));
    }
    Ok(parts.join("/"))
}

/// In PowerShell a quote inside quotes is doubled. It treats the curly ones as quotes too.
fn quote_for_powershell(word: &str) -> String {
    let mut escaped = word.to_owned();
    for quote in ['\'', '‘', '’'] {
        escaped = escaped.replace(quote, &format!("{quote}{quote}"));
    }
    format!("'{escaped}'")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_windows_path_is_one_word_that_begins_with_no_quote() {
        let word =
            program_for_any_shell(r"C:\Users\Zoë O'Neil\Инструменты\R&D\pitlane.exe").unwrap();
        assert_eq!(
            word,
            r#"C:/Users/"Zoë O'Neil"/Инструменты/"R&D"/pitlane.exe"#
        );
        let path = "C:/Users/Zoë O'Neil/Инструменты/R&D/pitlane.exe";
        assert_eq!(shlex::split(&word).unwrap(), [path]);
        assert!(program_for_any_shell(r"C:\$x\pitlane.exe").is_err());
    }
}
