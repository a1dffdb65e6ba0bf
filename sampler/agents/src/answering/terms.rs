//! Puts the arguments of a call into words for the user.

use pitlane_core::answering::{Choice, Proposal};
use pitlane_shared::{Question, QuestionOption, RequestKind, Terms};
use serde_json::Value;

pub fn text(value: &Value) -> Option<String> {
    value.as_str().map(String::from)
}

pub fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// A text as it is, and anything else as JSON.
pub fn written_out(value: &Value) -> String {
    text(value).unwrap_or_else(|| value.to_string())
}

/// Every argument but those that are `shown_elsewhere`, so that one added in a later version is
/// seen.
pub fn other_arguments(arguments: &Value, shown_elsewhere: &[&str]) -> Vec<(String, String)> {
    let all = arguments.as_object().into_iter().flatten();
    all.filter(|(name, value)| !value.is_null() && !shown_elsewhere.contains(&name.as_str()))
        .map(|(name, value)| (name.clone(), written_out(value)))
        .collect()
}

/// Each line of `text`, with the mark that it has in a diff.
pub fn marked(mark: char, text: &str) -> String {
    let lines = text.split_inclusive('\n');
    lines
        .map(|line| format!("{mark}{}\n", line.strip_suffix('\n').unwrap_or(line)))
        .collect()
}

/// All agents name a question's parts alike, apart from these two flags.
pub fn question(asked: &Value, takes_several: bool, takes_own_words: bool) -> Question {
    let option = |option: &Value| {
        let parts = ["description", "preview"].map(|key| option[key].as_str());
        QuestionOption {
            label: written_out(&option["label"]),
            description: Vec::from_iter(parts.into_iter().flatten()).join("\n"),
        }
    };
    Question {
        text: written_out(&asked["question"]),
        options: items(&asked["options"]).iter().map(option).collect(),
        takes_several,
        takes_own_words,
    }
}

pub fn asking(questions: Vec<Question>) -> Proposal {
    Proposal {
        kind: RequestKind::Question,
        input: questions_as_text(&questions),
        is_known_in_full: are_distinct(&questions),
        terms: Terms {
            questions,
            ..Terms::default()
        },
        ..Proposal::default()
    }
}

/// Each question, with its options under it.
fn questions_as_text(questions: &[Question]) -> String {
    let mut lines = Vec::new();
    for question in questions {
        let labels = question.options.iter().map(|option| option.label.as_str());
        lines.push(question.text.clone());
        lines.push(Vec::from_iter(labels).join(" / "));
    }
    lines.join("\n").trim_end().to_owned()
}

/// Answers go by a question's text, so two with the same text cannot be told apart.
fn are_distinct(questions: &[Question]) -> bool {
    let texts = questions.iter().map(|question| &question.text);
    !questions.is_empty() && std::collections::BTreeSet::from_iter(texts).len() == questions.len()
}

/// The labels, as the agent gave them, and the user's own words.
pub fn chosen(asked: &Value, choices: &[Choice]) -> Vec<String> {
    let words = |choice: &Choice| match choice {
        Choice::Listed(place) => written_out(&asked["options"][*place]["label"]),
        Choice::Typed(text) => text.clone(),
    };
    choices.iter().map(words).collect()
}
