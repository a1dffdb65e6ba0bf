//! What a view says of a request that can be answered, and what the user has picked so far.

use std::collections::BTreeMap;

use crate::{Decision, Picked, Question, RequestKind, Terms};

pub fn button_label(kind: RequestKind, decision: Decision) -> &'static str {
    match (kind, decision) {
        (RequestKind::Question, Decision::Deny) => "Decline",
        (RequestKind::Question, _) => "Answer",
        (RequestKind::Plan, Decision::Allow) => "Approve",
        (RequestKind::Plan, Decision::AllowAlways) => "Approve and accept edits",
        (RequestKind::Plan, Decision::Deny) => "Send back",
        (_, Decision::Allow) => "Allow",
        (_, Decision::AllowAlways) => "Always allow",
        (_, Decision::Deny) => "Deny",
    }
}

/// The folder and the further arguments, each a name and its value.
pub fn conditions(terms: &Terms) -> Vec<(String, String)> {
    let folder = terms.folder.clone().map(|folder| ("in".to_owned(), folder));
    folder.into_iter().chain(terms.arguments.clone()).collect()
}

/// The runs of a diff's lines that are alike, each with its name in the style sheet.
pub fn diff_runs(diff: &str) -> Vec<(&'static str, String)> {
    let mut runs: Vec<(&str, String)> = Vec::new();
    for line in diff.split_inclusive('\n') {
        let class = match line.chars().next() {
            Some('+') => "added",
            Some('-') => "removed",
            _ => "kept",
        };
        match runs.last_mut() {
            Some((last, text)) if *last == class => text.push_str(line),
            _ => runs.push((class, line.to_owned())),
        }
    }
    runs
}

/// The answer to one question, as it is being given.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Draft {
    /// The places of the chosen options.
    pub chosen: Vec<usize>,
    pub typed: String,
}

impl Draft {
    pub fn choose(&mut self, place: usize, takes_several: bool) {
        if !takes_several {
            *self = Self::default();
        }
        if self.chosen.contains(&place) {
            self.chosen.retain(|&other| other != place);
        } else {
            self.chosen.push(place);
        }
    }

    pub fn type_in(&mut self, text: String, takes_several: bool) {
        if !takes_several {
            self.chosen.clear();
        }
        self.typed = text;
    }
}

/// `None` until every question has an answer.
pub fn answers(questions: &[Question], drafts: &[Draft]) -> Option<BTreeMap<String, Picked>> {
    let answer = |(question, draft): (&Question, &Draft)| {
        let options = question.options.iter().enumerate();
        let chosen = options.filter(|(place, _)| draft.chosen.contains(place));
        let typed = Some(draft.typed.trim()).filter(|typed| !typed.is_empty());
        let texts: Vec<String> = chosen
            .map(|(_, option)| option.label.as_str())
            .chain(typed)
            .map(String::from)
            .collect();
        (!texts.is_empty()).then(|| (question.text.clone(), Picked::Several(texts)))
    };
    questions.iter().zip(drafts).map(answer).collect()
}

#[cfg(test)]
mod tests {
    use crate::QuestionOption;

    use super::*;

    #[test]
    fn a_single_choice_replaces_what_was_typed_and_several_add_up() {
        let option = |label: &str| QuestionOption {
            label: label.into(),
            ..QuestionOption::default()
        };
        let question = |text: &str| Question {
            text: text.into(),
            options: vec![option("Red"), option("Blue")],
            ..Question::default()
        };
        let questions = [question("One?"), question("Many?")];
        let mut drafts = [Draft::default(), Draft::default()];
        for (draft, takes_several) in drafts.iter_mut().zip([false, true]) {
            draft.type_in(" Green ".into(), takes_several);
            draft.choose(1, takes_several);
            draft.choose(0, takes_several);
        }
        let picked = answers(&questions, &drafts).unwrap();
        assert_eq!(picked["One?"].texts(), ["Red"]);
        assert_eq!(picked["Many?"].texts(), ["Red", "Blue", "Green"]);
        drafts[0].type_in(" ".into(), false);
        assert_eq!(answers(&questions, &drafts), None);
    }
}
