//! The history's tables: their cells, their order, and the sessions that each row leads to.

use pitlane_shared::view::order::sorted_by_key;
use pitlane_shared::{History, Millis, PastSession, Tally, Wait, words};

const FIGURES: [&str; 5] = ["Worked", "Waited", "Unknown", "Tokens", "Cost"];

#[derive(Clone, Debug, PartialEq)]
pub struct Table {
    /// The first one names the table.
    pub headings: Vec<&'static str>,
    pub rows: Vec<Row>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Row {
    pub cells: Vec<Cell>,
    pub target: Target,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Cell {
    pub text: String,
    /// What it is sorted by, if not by its text.
    number: Option<i64>,
}

/// Where a row leads.
#[derive(Clone, Debug, PartialEq)]
pub enum Target {
    /// By its `id`.
    Session(String),
    /// Those that have this in `counts_towards`.
    Sessions(String),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Order {
    pub column: usize,
    pub is_descending: bool,
}

impl Table {
    /// The order after a click on a heading. Figures begin with the largest, and names with A.
    pub fn order_after_click(&self, column: usize, before: Option<Order>) -> Order {
        let is_descending = match before {
            Some(before) if before.column == column => !before.is_descending,
            _ => self
                .rows
                .first()
                .is_some_and(|row| row.cells[column].number.is_some()),
        };
        Order {
            column,
            is_descending,
        }
    }

    pub fn sort(
        &mut self,
        Order {
            column,
            is_descending,
        }: Order,
    ) {
        self.rows = sorted_by_key(std::mem::take(&mut self.rows), |row| {
            let cell = &row.cells[column];
            (cell.number, cell.text.to_lowercase())
        });
        if is_descending {
            self.rows.reverse();
        }
    }
}

/// The latest first. With `group`, only those that count towards it.
pub fn sessions(
    history: &History,
    group: Option<&String>,
    name_time: fn(Millis) -> String,
) -> Table {
    let is_in_group =
        |session: &&PastSession| group.is_none_or(|group| session.counts_towards.contains(group));
    let row = |session: &PastSession| {
        let mut cells = vec![
            text(session.title.as_deref().unwrap_or(session.agent_name())),
            text(project_of(session)),
            text(session.branch.as_deref().unwrap_or_default()),
            figure(name_time(session.ended_at), session.ended_at),
        ];
        cells.extend(figures(&session.tally));
        Row {
            cells,
            target: Target::Session(session.id.clone()),
        }
    };
    let mut table = Table {
        headings: [
            &["Session", "Project", "Branch", "Last active"][..],
            &FIGURES,
        ]
        .concat(),
        rows: history
            .sessions
            .iter()
            .filter(is_in_group)
            .map(row)
            .collect(),
    };
    table.sort(Order {
        column: 3,
        is_descending: true,
    });
    table
}

/// Its name among the report's projects, which tells it from its namesakes.
fn project_of(session: &PastSession) -> &str {
    let mut groups = session.counts_towards.iter();
    groups
        .find_map(|group| group.strip_prefix("projects:"))
        .unwrap_or(&session.tally.name)
}

/// The same ones for any history, some of them perhaps empty.
pub fn totals(history: &History, name_time: fn(Millis) -> String) -> [Table; 7] {
    let mut models = of_tallies("Model", "models", &history.models);
    // Time is not told apart by model.
    models.headings.drain(1..4);
    for row in &mut models.rows {
        row.cells.drain(1..4);
    }
    [
        of_tallies("Repository", "repositories", &history.repositories),
        of_tallies("Branch", "branches", &history.branches),
        of_tallies("Project", "projects", &history.projects),
        of_tallies("Agent", "agents", &history.agents),
        models,
        of_waits(history, name_time),
        of_tallies("Day", "days", &history.days),
    ]
}

fn of_tallies(heading: &'static str, list: &str, tallies: &[Tally]) -> Table {
    let row = |tally: &Tally| Row {
        cells: [text(&tally.name)]
            .into_iter()
            .chain(figures(tally))
            .collect(),
        target: Target::Sessions(format!("{list}:{}", tally.name)),
    };
    Table {
        headings: [&[heading][..], &FIGURES].concat(),
        rows: tallies.iter().map(row).collect(),
    }
}

fn of_waits(history: &History, name_time: fn(Millis) -> String) -> Table {
    let row = |wait: &Wait| Row {
        cells: vec![
            text(&wait.name),
            figure(name_time(wait.started_at), wait.started_at),
            duration(wait.duration_ms),
        ],
        target: Target::Session(wait.session.clone()),
    };
    Table {
        headings: vec!["Longest waits", "Since", "Waited"],
        rows: history.waits.iter().map(row).collect(),
    }
}

fn figures(tally: &Tally) -> [Cell; FIGURES.len()] {
    let tokens = tally.tokens.total();
    let micro_dollars = tally.cost_usd.map_or(-1, |dollars| (dollars * 1e6) as i64);
    [
        duration(tally.working_ms),
        duration(tally.waiting_ms),
        duration(tally.unknown_ms),
        figure(words::tokens(tokens), tokens.cast_signed()),
        figure(tally.cost(), micro_dollars),
    ]
}

fn duration(ms: Millis) -> Cell {
    figure(words::duration(ms), ms)
}

fn figure(text: String, number: i64) -> Cell {
    Cell {
        text,
        number: Some(number),
    }
}

fn text(text: &str) -> Cell {
    Cell {
        text: text.to_owned(),
        number: None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn figures_sort_by_their_value_and_a_second_click_turns_the_order() {
        let tally = |name: &str, cost_usd| Tally {
            name: name.into(),
            cost_usd,
            ..Tally::default()
        };
        let tallies = [
            tally("b", Some(9.0)),
            tally("C", None),
            tally("a", Some(10.0)),
        ];
        let mut table = of_tallies("Project", "projects", &tallies);
        let mut order = None;
        let mut click = |column| {
            let next = table.order_after_click(column, order);
            order = Some(next);
            table.sort(next);
            table
                .rows
                .iter()
                .map(|row| row.cells[0].text.as_str())
                .collect::<String>()
        };
        assert_eq!(
            [click(5), click(5), click(0), click(0)],
            ["abC", "Cba", "abC", "Cba"]
        );
    }
}
