//! Writes and removes a plugin of Pitlane's in an agent's folder.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};

use super::files;

/// A script of Pitlane's, of any version, is known by this.
const FIRST_LINE: &str = "// A plugin of Pitlane's. `pitlane hooks uninstall` removes it.\n";
const MAX_FILE_BYTES: u64 = 1 << 20;

pub struct Plugin {
    pub script: PathBuf,
    /// One for answers can call the `openLine` of `line.js`.
    pub source: &'static str,
    /// Further files that make the agent load the script, each with its text.
    pub manifests: Vec<(PathBuf, &'static str)>,
    /// Empty folders are removed up to this one, which stays.
    pub root: PathBuf,
}

pub struct PluginInstaller {
    pub plugin: Plugin,
    /// What comes before the plugin's own source.
    pub prelude: String,
    /// Pitlane's own program.
    pub program: PathBuf,
}

#[derive(Debug, PartialEq, Eq)]
pub enum PluginStanding {
    Absent,
    Installed,
    /// Another release wrote it, or a part is missing.
    Outdated,
}

impl PluginInstaller {
    /// Returns a line for each change.
    pub fn install(&self) -> anyhow::Result<Vec<String>> {
        self.ensure_own()?;
        let mut changes = Vec::new();
        for (file, text) in self.files() {
            if read(file).as_ref() != Some(&text) {
                files::write_atomically(file, text.as_bytes())
                    .with_context(|| format!("cannot write {}", file.display()))?;
                changes.push(format!("+ {}", file.display()));
            }
        }
        Ok(changes)
    }

    /// Returns a line for each change. What is not Pitlane's is left alone.
    pub fn uninstall(&self) -> anyhow::Result<Vec<String>> {
        let mut changes = Vec::new();
        if self.ensure_own().is_err() {
            return Ok(changes);
        }
        for (file, _) in self.files().into_iter().rev() {
            match std::fs::remove_file(file) {
                Err(error) if error.kind() == ErrorKind::NotFound => continue,
                outcome => outcome.with_context(|| format!("cannot remove {}", file.display()))?,
            }
            changes.push(format!("- {}", file.display()));
            self.remove_empty_folders_above(file);
        }
        Ok(changes)
    }

    pub fn standing(&self) -> PluginStanding {
        let is_current = |(file, text): &(&Path, String)| read(file).as_ref() == Some(text);
        if !self.plugin.script.exists() || self.ensure_own().is_err() {
            PluginStanding::Absent
        } else if self.files().iter().all(is_current) {
            PluginStanding::Installed
        } else {
            PluginStanding::Outdated
        }
    }

    /// The script comes first, since it is what shows the others to be Pitlane's.
    fn files(&self) -> Vec<(&Path, String)> {
        let source = with_path(self.plugin.source, "program", &self.program);
        let script = [FIRST_LINE, &self.prelude, &source].concat();
        let mut files = vec![(self.plugin.script.as_path(), script)];
        for (file, text) in &self.plugin.manifests {
            files.push((file, (*text).to_owned()));
        }
        files
    }

    fn ensure_own(&self) -> anyhow::Result<()> {
        let script = read(&self.plugin.script).unwrap_or_default();
        if script.lines().next() == FIRST_LINE.lines().next() {
            return Ok(());
        }
        for (file, text) in self.files() {
            let is_free = !file.exists() || read(file) == Some(text);
            ensure!(is_free, "{} is not Pitlane's", file.display());
        }
        Ok(())
    }

    fn remove_empty_folders_above(&self, file: &Path) {
        let folders = file.ancestors().skip(1);
        for folder in folders.take_while(|folder| *folder != self.plugin.root) {
            if std::fs::remove_dir(folder).is_err() {
                return;
            }
        }
    }
}

/// Puts a path in the place of the string `"{name}"` in a script.
pub fn with_path(script: &str, name: &str, path: &Path) -> String {
    script.replace(&format!("\"{{{name}}}\""), &quoted(path))
}

/// A path as a string in JavaScript.
pub fn quoted(path: &Path) -> String {
    serde_json::Value::from(path.to_string_lossy()).to_string()
}

fn read(file: &Path) -> Option<String> {
    files::read_small(file, MAX_FILE_BYTES)
}
