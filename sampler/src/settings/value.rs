//! Reads a setting's value however people spell it, and shows it as YAML.

use std::ops::RangeInclusive;
use std::time::Duration;

use pitlane_core::text::{one_line, plain_name};
use pitlane_core::time;

use super::types::Secret;

pub const DAY: Duration = Duration::from_secs(86_400);

/// A value as it was written: one item, or the items of a list. Each error is the end of a
/// sentence that begins with the key's name.
pub struct Value<'a>(pub &'a [String]);

impl Value<'_> {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn text(&self) -> Result<String, String> {
        self.single().map(str::to_owned)
    }

    pub fn secret(&self) -> Result<Secret, String> {
        self.text().map(Secret)
    }

    /// An address may hold a secret, so the error does not quote it.
    pub fn url(&self, schemes: &[&str]) -> Result<Secret, String> {
        let url = self.single()?;
        if url.is_empty() || is_url(url, schemes) {
            return self.secret();
        }
        let schemes = schemes.join(":// or ");
        Err(format!("must be an address that starts with {schemes}://"))
    }

    /// An address with no path, which is given without a slash at its end.
    pub fn site(&self) -> Result<String, String> {
        let Secret(url) = self.url(&["https", "http"])?;
        let site = url.trim_end_matches('/');
        let (_, host) = site.split_once("://").unwrap_or_default();
        let is_plain = |letter: char| letter.is_ascii_alphanumeric() || ".-_:[]".contains(letter);
        if url.is_empty() || (!host.is_empty() && host.chars().all(is_plain)) {
            return Ok(site.to_owned());
        }
        Err("must be only a host's address, such as https://desk.example.com".into())
    }

    pub fn name(&self) -> Result<String, String> {
        let name = self.single()?;
        if name.is_empty() || is_name(name) {
            return self.text();
        }
        self.refuse("up to 64 letters, digits, dots, dashes and underscores")
    }

    pub fn list(&self) -> Result<Vec<String>, String> {
        Ok(self.0.iter().map(|item| item.trim().to_owned()).collect())
    }

    pub fn flag(&self) -> Result<bool, String> {
        match self.single()?.to_lowercase().as_str() {
            "true" | "yes" | "on" | "1" => Ok(true),
            "false" | "no" | "off" | "0" => Ok(false),
            _ => self.refuse("true or false"),
        }
    }

    /// It may be written as `8000`, `8_000` or `8000.0`.
    pub fn whole_number(&self, range: RangeInclusive<u64>) -> Result<u64, String> {
        let digits = self.single()?.replace('_', "");
        if let Ok(number) = digits.parse::<f64>()
            && number >= 0.0
            && number.fract() == 0.0
            && range.contains(&(number as u64))
        {
            return Ok(number as u64);
        }
        let least = range.start();
        let most = range.end();
        self.refuse(&format!("a whole number from {least} to {most}"))
    }

    pub fn port(&self) -> Result<u16, String> {
        let port = self.whole_number(0..=65_535)?;
        Ok(port as u16)
    }

    pub fn percent(&self) -> Result<f32, String> {
        let digits = self.single()?.trim_end_matches('%').trim_end();
        match digits.parse() {
            Ok(percent) if (0.0..=10_000.0).contains(&percent) => Ok(percent),
            _ => self.refuse("a percentage from 0 to 10000, such as 15"),
        }
    }

    pub fn dollars(&self) -> Result<f64, String> {
        let digits = self.single()?.trim_start_matches('$');
        match digits.parse() {
            Ok(dollars) if (0.0..=1e6).contains(&dollars) => Ok(dollars),
            _ => self.refuse("a price such as 3.75"),
        }
    }

    /// A bare number is refused, because it could mean seconds or milliseconds.
    pub fn duration(&self, range: RangeInclusive<Duration>) -> Result<Duration, String> {
        if let Ok(duration) = humantime::parse_duration(self.single()?)
            && range.contains(&duration)
        {
            return Ok(duration);
        }
        let least = with_unit(range.start());
        let most = with_unit(range.end());
        self.refuse(&format!("a time with its unit, from {least} to {most}"))
    }

    /// Either a time with its unit, or a bare number of milliseconds.
    pub fn milliseconds(&self) -> Result<i64, String> {
        if let Ok(duration) = self.duration(Duration::ZERO..=DAY) {
            return Ok(time::span(duration));
        }
        self.whole_number(0..=86_400_000).map(u64::cast_signed)
    }

    fn single(&self) -> Result<&str, String> {
        match self.0 {
            [item] => Ok(item.trim()),
            [] => Err("needs a value".into()),
            _ => Err("must be one value, not a list".into()),
        }
    }

    fn refuse<T>(&self, expected: &str) -> Result<T, String> {
        let written = one_line(self.single()?);
        Err(format!("must be {expected}, not `{written}`"))
    }
}

fn is_url(text: &str, schemes: &[&str]) -> bool {
    let Some((scheme, rest)) = text.split_once("://") else {
        return false;
    };
    schemes.contains(&scheme) && !rest.is_empty() && !text.contains(' ')
}

fn is_name(text: &str) -> bool {
    text == plain_name(text) && text.split('.').all(|part| !part.is_empty())
}

pub fn plain(value: &impl ToString) -> String {
    value.to_string()
}

/// Shows the value as JSON, which is valid YAML.
pub fn quoted(value: &impl serde::Serialize) -> String {
    serde_json::to_string(value).unwrap_or_default()
}

pub fn with_unit(duration: &Duration) -> String {
    humantime::format_duration(*duration).to_string()
}

/// Shows whole days as days. `with_unit` would use months, whose length is an odd number of hours.
pub fn in_days(duration: &Duration) -> String {
    let seconds = duration.as_secs();
    if seconds.is_multiple_of(DAY.as_secs()) {
        format!("{}d", seconds / DAY.as_secs())
    } else {
        with_unit(duration)
    }
}

pub fn hidden(secret: &Secret) -> String {
    format!("{secret:?}")
}
