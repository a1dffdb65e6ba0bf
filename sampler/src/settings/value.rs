//! Reads a setting's value however people spell it, and shows it as YAML.

use std::ops::RangeInclusive;
use std::time::Duration;

use super::Secret;
use crate::text::one_line;

pub const DAY: Duration = Duration::from_secs(86_400);

/// A value as written: one word, or the items of a list.
pub struct Value<'a>(pub &'a [String]);

impl Value<'_> {
    fn word(&self) -> Result<&str, String> {
        match self.0 {
            [word] => Ok(word.trim()),
            [] => Err("needs a value".into()),
            _ => Err("must be one value, not a list".into()),
        }
    }

    fn refuse<T>(&self, expected: &str) -> Result<T, String> {
        Err(format!(
            "must be {expected}, not `{}`",
            one_line(self.word()?)
        ))
    }

    pub fn text(&self) -> Result<String, String> {
        self.word().map(str::to_owned)
    }

    pub fn secret(&self) -> Result<Secret, String> {
        self.text().map(Secret)
    }

    /// It may hold a secret, so a complaint does not quote it.
    pub fn url(&self, schemes: &[&str]) -> Result<Secret, String> {
        let url = self.word()?;
        let is_sound = url.is_empty()
            || (url
                .split_once("://")
                .is_some_and(|(scheme, rest)| schemes.contains(&scheme) && !rest.is_empty())
                && !url.contains(' '));
        if is_sound {
            self.secret()
        } else {
            Err(format!(
                "must be an address that starts with {}://",
                schemes.join(":// or ")
            ))
        }
    }

    pub fn name(&self) -> Result<String, String> {
        let name = self.word()?;
        let is_sound = name.is_empty()
            || (name == crate::text::plain_name(name)
                && name.split('.').all(|part| !part.is_empty()));
        if is_sound {
            self.text()
        } else {
            self.refuse("up to 64 letters, digits, dots, dashes and underscores")
        }
    }

    pub fn list(&self) -> Result<Vec<String>, String> {
        Ok(self.0.iter().map(|item| item.trim().to_owned()).collect())
    }

    pub fn flag(&self) -> Result<bool, String> {
        match self.word()?.to_lowercase().as_str() {
            "true" | "yes" | "on" | "1" => Ok(true),
            "false" | "no" | "off" | "0" => Ok(false),
            _ => self.refuse("true or false"),
        }
    }

    fn number(&self) -> Option<f64> {
        self.word().ok()?.replace('_', "").parse().ok()
    }

    pub fn whole(&self, range: RangeInclusive<u64>) -> Result<u64, String> {
        let whole = self
            .number()
            .filter(|number| *number >= 0.0 && number.fract() == 0.0)
            .map(|number| number as u64);
        whole.filter(|number| range.contains(number)).map_or_else(
            || {
                self.refuse(&format!(
                    "a whole number from {} to {}",
                    range.start(),
                    range.end()
                ))
            },
            Ok,
        )
    }

    pub fn percent(&self) -> Result<f32, String> {
        let number = self.word()?.trim_end_matches('%').trim_end().parse().ok();
        number
            .filter(|number| (0.0..=10_000.0).contains(number))
            .map_or_else(
                || self.refuse("a percentage from 0 to 10000, such as 15"),
                Ok,
            )
    }

    pub fn dollars(&self) -> Result<f64, String> {
        let number = self.word()?.trim_start_matches('$').parse().ok();
        number
            .filter(|number| (0.0..=1e6).contains(number))
            .map_or_else(|| self.refuse("a price such as 3.75"), Ok)
    }

    /// A bare number is refused: it could be seconds or milliseconds.
    pub fn duration(&self, range: RangeInclusive<Duration>) -> Result<Duration, String> {
        let duration = humantime::parse_duration(self.word()?)
            .ok()
            .filter(|duration| range.contains(duration));
        duration.map_or_else(
            || {
                self.refuse(&format!(
                    "a time with its unit, from {} to {}",
                    span(range.start()),
                    span(range.end())
                ))
            },
            Ok,
        )
    }

    pub fn milliseconds(&self) -> Result<i64, String> {
        let with_unit = self.duration(Duration::ZERO..=DAY).map(crate::clock::span);
        with_unit.or_else(|_| self.whole(0..=86_400_000).map(u64::cast_signed))
    }
}

pub fn plain(value: &impl ToString) -> String {
    value.to_string()
}

/// JSON is YAML.
pub fn quoted(value: &impl serde::Serialize) -> String {
    serde_json::to_string(value).unwrap_or_default()
}

pub fn span(duration: &Duration) -> String {
    humantime::format_duration(*duration).to_string()
}

/// Not as months, whose length is an odd number of hours.
pub fn days(duration: &Duration) -> String {
    if duration.as_secs().is_multiple_of(86_400) {
        format!("{}d", duration.as_secs() / 86_400)
    } else {
        span(duration)
    }
}

pub fn hidden(secret: &Secret) -> String {
    format!("{secret:?}")
}
