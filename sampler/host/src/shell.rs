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
        // Agents run hooks in various shells on Windows, and all of them take forward slashes.
        let program = program.replace('\\', "/");
        return Ok(format!("{} {arguments}", shlex::try_quote(&program)?));
    }
    // If the program is deleted, its hooks must not print errors in every session.
    Ok(format!(
        "{} {arguments} 2>/dev/null || true",
        shlex::try_quote(program)?
    ))
}

/// In PowerShell a quote inside quotes is doubled. It treats the curly ones as quotes too.
fn quote_for_powershell(word: &str) -> String {
    let mut escaped = word.to_owned();
    for quote in ['\'', '‘', '’'] {
        escaped = escaped.replace(quote, &format!("{quote}{quote}"));
    }
    format!("'{escaped}'")
}
