//! The text of a request or a question, as its dialog shows it.

use pitlane_shared::view::answer::{self, Draft};
use pitlane_shared::{Decision, Question, RequestKind, WholeRequest, words};
use ratatui::style::Style;
use ratatui::text::Line;

use super::style::{FAINT, PLAIN, STRONG, code, prose};

pub fn request_lines(whole: &WholeRequest, columns: usize) -> Vec<Line<'static>> {
    let request = &whole.request;
    let terms = whole.terms.clone().unwrap_or_default();
    let reason = words::reason(request.kind, request.tool.as_deref());
    let mut lines = prose(&reason, columns, STRONG);
    let input = whole.input.as_ref().or(request.summary.as_ref());
    for line in input
        .into_iter()
        .flat_map(|input| input.split_inclusive('\n'))
    {
        lines.extend(match line.chars().next() {
            _ if request.kind != RequestKind::Approval => prose(line, columns, PLAIN),
            Some('+') if terms.is_diff => code(line, columns, Style::new().green()),
            Some('-') if terms.is_diff => code(line, columns, Style::new().red()),
            _ => code(line, columns, PLAIN),
        });
    }
    lines.push(Line::default());
    for (name, value) in answer::conditions(&terms) {
        lines.extend(code(&format!("{name} {value}"), columns, FAINT));
    }
    let always = answer::button_label(request.kind, Decision::AllowAlways);
    let is_watch_only = request.answers.is_empty() && whole.why_unanswerable.is_none();
    let notes = [
        terms.always.map(|grant| format!("{always}: {grant}")),
        terms.denial,
        whole.why_unanswerable.clone(),
        is_watch_only.then(|| "It can be answered only in its terminal.".into()),
    ];
    for note in notes.iter().flatten() {
        lines.extend(prose(note, columns, FAINT));
    }
    lines
}

pub fn question_lines(question: &Question, draft: &Draft, columns: usize) -> Vec<Line<'static>> {
    let mut lines = prose(&question.text, columns, STRONG);
    for (place, option) in question.options.iter().enumerate() {
        let mark = if draft.chosen.contains(&place) {
            'x'
        } else {
            ' '
        };
        let label = format!("[{mark}] {} {}", place + 1, option.label);
        lines.extend(prose(&label, columns, PLAIN));
        if !option.description.is_empty() {
            lines.extend(prose(
                &format!("      {}", option.description),
                columns,
                FAINT,
            ));
        }
    }
    lines
}
