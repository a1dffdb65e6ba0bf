//! Hooks that are a script of Pitlane's, which the agent loads.

use anyhow::ensure;

use super::installer::{Installer, Standing};
use crate::kit::plugin;

const SCRIPT_START: &str = include_str!("../report.js");

impl Installer {
    pub(super) fn write_script(&self, source: &str) -> anyhow::Result<Vec<String>> {
        let script = self.script(source);
        let before = self.read()?;
        if let Some(before) = &before {
            if *before == script {
                return Ok(Vec::new());
            }
            ensure_own_script(before)?;
        }
        self.write(before.as_deref(), Some(&script))?;
        Ok(vec!["+ the whole file".into()])
    }

    pub(super) fn remove_script(&self) -> anyhow::Result<Vec<String>> {
        let Some(before) = self.read()? else {
            return Ok(Vec::new());
        };
        ensure_own_script(&before)?;
        self.write(Some(&before), None)?;
        if let Some(folder) = self.file().parent() {
            // This fails unless the folder is empty, which is what is wanted.
            let _ = std::fs::remove_dir(folder);
        }
        Ok(vec!["- the whole file".into()])
    }

    pub(super) fn script_standing(&self, text: &str, source: &str) -> anyhow::Result<Standing> {
        if text == self.script(source) {
            return Ok(Standing::Installed);
        }
        ensure_own_script(text)?;
        let program = plugin::quoted(&self.installation.program);
        if text.contains(&format!("const PITLANE = {program};")) && text.contains("export ") {
            return Ok(Standing::Outdated);
        }
        let problem = "it is not what this Pitlane would write";
        Ok(Standing::Broken(problem.into()))
    }

    /// The whole script: the shared start with Pitlane's path in it, and then the agent's part.
    fn script(&self, source: &str) -> String {
        plugin::with_path(SCRIPT_START, "program", &self.installation.program) + source
    }
}

/// A script of Pitlane's, of any version, is known by its first line.
fn ensure_own_script(text: &str) -> anyhow::Result<()> {
    let is_own = text.lines().next() == SCRIPT_START.lines().next();
    ensure!(is_own, "it is not Pitlane's");
    Ok(())
}
