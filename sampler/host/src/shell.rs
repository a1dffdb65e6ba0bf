//! Command lines for the user's shell, in which paths stay text.

/// `None` for text that no shell can be given.
pub fn quote(word: &str) -> Option<String> {
    match word {
        _ if word.contains(char::is_control) => None,
        // PowerShell, where a quote inside quotes is doubled. It takes the curly ones for quotes too.
        _ if cfg!(windows) => Some(format!(
            "'{}'",
            ['\'', '‘', '’']
                .iter()
                .fold(word.to_owned(), |word, &quote| word
                    .replace(quote, &format!("{quote}{quote}")))
        )),
        _ => shlex::try_quote(word).ok().map(String::from),
    }
}

pub fn in_folder(folder: &str, command: &str) -> Option<String> {
    Some(format!(
        "cd {}{} {command}",
        quote(folder)?,
        if cfg!(windows) { ";" } else { " &&" }
    ))
}
