//! Prompts and interrupts pi through an extension, `answers.js`. pi itself asks for no approval.

use std::path::Path;

use crate::answering::Answering;
use crate::kit::plugin::Plugin;

pub struct PiAnswers;

impl Answering for PiAnswers {
    fn plugin(&self, home: &Path, _user_home: &Path) -> Option<Plugin> {
        Some(Plugin {
            script: home.join("extensions/pitlane-answers.js"),
            source: include_str!("answers.js"),
            manifests: Vec::new(),
            root: home.to_owned(),
        })
    }

    fn what_changes(&self) -> &'static str {
        "An extension takes your replies and interrupts. pi loads it at its next start, or on \
         /reload."
    }
}
