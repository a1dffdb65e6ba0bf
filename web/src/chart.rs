//! The bars of cost and waiting by day.

use pitlane_shared::Tally;

#[derive(Clone, Debug, PartialEq)]
pub struct Bar {
    pub tally: Tally,
    /// Each as a percentage of the largest of its kind.
    pub cost_height: u32,
    pub waiting_height: u32,
}

/// One for each of `dates`, with or without work. Where `days` has a date twice, the first stands.
pub fn bars<'a>(dates: Vec<String>, days: impl Iterator<Item = &'a Tally> + Clone) -> Vec<Bar> {
    let tally_of = |date: String| {
        let found = days.clone().find(|day| day.name == date).cloned();
        found.unwrap_or(Tally {
            name: date,
            ..Tally::default()
        })
    };
    let tallies: Vec<Tally> = dates.into_iter().map(tally_of).collect();
    let cost_of = |tally: &Tally| tally.cost_usd.unwrap_or(0.0);
    let waiting_of = |tally: &Tally| tally.waiting_ms as f64;
    let most_cost = tallies.iter().map(cost_of).fold(0.0, f64::max);
    let most_waiting = tallies.iter().map(waiting_of).fold(0.0, f64::max);
    let bar = |tally: Tally| Bar {
        cost_height: height(cost_of(&tally), most_cost),
        waiting_height: height(waiting_of(&tally), most_waiting),
        tally,
    };
    tallies.into_iter().map(bar).collect()
}

/// The least that is not nothing can still be seen.
fn height(value: f64, most: f64) -> u32 {
    if value > 0.0 {
        ((value / most * 100.0).round() as u32).max(2)
    } else {
        0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_has_its_own_scale_and_a_day_off_has_its_place() {
        let day = |name: &str, cost, waiting_ms| Tally {
            name: name.into(),
            cost_usd: Some(cost),
            waiting_ms,
            ..Tally::default()
        };
        let days = [day("1", 40.0, 1), day("3", 10.0, 9000)];
        let bars = bars(["1", "2", "3"].map(String::from).into(), days.iter());
        let heights: Vec<_> = bars
            .iter()
            .map(|bar| (bar.cost_height, bar.waiting_height))
            .collect();
        assert_eq!(heights, [(100, 2), (0, 0), (25, 100)]);
    }
}
