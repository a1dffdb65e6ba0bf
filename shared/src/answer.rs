//! Answering a request from outside its terminal.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Decision {
    /// Also answers a question, or approves a plan.
    Allow,
    AllowAlways,
    Deny,
}

impl Decision {
    pub const ALL: [Self; 3] = [Self::Allow, Self::AllowAlways, Self::Deny];

    /// Its name on the wire.
    pub fn key(self) -> &'static str {
        match self {
            Self::Allow => "allow",
            Self::AllowAlways => "allow_always",
            Self::Deny => "deny",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Answer {
    /// The request's `id`.
    pub request: String,
    pub decision: Decision,
    /// The reason for a denial.
    #[serde(default)]
    pub message: Option<String>,
    /// By the text of each question.
    #[serde(default)]
    pub answers: Option<BTreeMap<String, Picked>>,
}

/// The labels of options, or the user's own words.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Picked {
    One(String),
    Several(Vec<String>),
}

impl Picked {
    pub fn texts(&self) -> &[String] {
        match self {
            Self::One(text) => std::slice::from_ref(text),
            Self::Several(texts) => texts,
        }
    }
}

/// What there is to know of a request that can be answered, besides its input.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Terms {
    /// Where a command would run.
    pub folder: Option<String>,
    /// The name and the value of each further argument of the call.
    pub arguments: Vec<(String, String)>,
    /// The input is a diff, whose lines begin with `+`, `-` or a space.
    pub is_diff: bool,
    /// What `allow_always` grants.
    pub always: Option<String>,
    pub questions: Vec<Question>,
    pub denial_takes_reason: bool,
    /// What a denial does beyond this request.
    pub denial: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Question {
    pub text: String,
    pub options: Vec<QuestionOption>,
    pub takes_several: bool,
    pub takes_own_words: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct QuestionOption {
    pub label: String,
    pub description: String,
}
