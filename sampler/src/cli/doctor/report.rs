//! The lines that `pitlane doctor` prints.

use pitlane_core::text::printable;

#[derive(Default)]
pub struct Report {
    pub lines: Vec<String>,
    pub problems: u64,
}

impl Report {
    pub fn section(&mut self, title: &str) {
        let gap = if self.lines.is_empty() { "" } else { "\n" };
        self.lines.push(format!("{gap}{title}"));
    }

    pub fn ok(&mut self, fact: impl AsRef<str>) {
        let fact = printable(fact.as_ref());
        self.lines.push(format!("  ok       {fact}"));
    }

    pub fn note(&mut self, fact: impl AsRef<str>) {
        let fact = printable(fact.as_ref());
        self.lines.push(format!("  note     {fact}"));
    }

    pub fn problem(&mut self, fact: impl AsRef<str>, fix: &str) {
        let fact = printable(fact.as_ref());
        let fix = printable(fix);
        self.lines.push(format!("  PROBLEM  {fact}"));
        self.lines.push(format!("           Fix: {fix}"));
        self.problems += 1;
    }
}
