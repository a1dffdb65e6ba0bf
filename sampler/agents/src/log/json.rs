//! A forgiving view of JSON. Values are parsed only when asked for, so a huge tool output is never
//! copied, and a field of an unexpected type reads as absent, which costs one reading and not the line.

use std::borrow::Cow;
use std::fmt;
use std::rc::Rc;

use pitlane_shared::Millis;
use serde::de::{Deserializer, Visitor};

use super::outline::{Node, outline};
use crate::clock;

/// Only so much of a string is read: undoing its escapes takes three times its size.
const MAX_TEXT_BYTES: usize = 1 << 20;
/// Larger counts are nonsense, and would overflow sums.
const MAX_COUNT: f64 = 1e13;

#[derive(Default)]
pub struct Object<'a>(Json<'a>);

/// A value that may be absent: a place in the outline of a text.
#[derive(Clone, Default)]
pub struct Json<'a>(Option<(Rc<Vec<Node<'a>>>, usize)>);

#[derive(Debug)]
pub enum Malformed {
    At(usize),
    OtherValue,
}

impl fmt::Display for Malformed {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::At(offset) => write!(out, "it goes wrong or breaks off at byte {}", offset + 1),
            Self::OtherValue => out.write_str("it is another kind of value"),
        }
    }
}

impl std::error::Error for Malformed {}

impl<'a> Object<'a> {
    pub fn parse(text: &'a str) -> Result<Self, Malformed> {
        let whole = Json(Some((outline(text).map_err(Malformed::At)?.into(), 0)));
        if whole.raw().starts_with('{') {
            Ok(Self(whole))
        } else {
            Err(Malformed::OtherValue)
        }
    }

    pub fn get(&self, key: &str) -> Json<'a> {
        let Some((nodes, parent)) = &self.0.0 else {
            return Json(None);
        };
        let (mut place, last) = (parent + 1, parent + nodes[*parent].inner);
        while place <= last && nodes[place].key != key {
            place += nodes[place].inner + 1;
        }
        if place <= last {
            return Json(Some((nodes.clone(), place)));
        }
        // A path or a model's name may have been written with escapes.
        let is_plain = key
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"_$".contains(&byte));
        if is_plain {
            Json(None)
        } else {
            self.members()
                .find(|(name, _)| name == key)
                .unwrap_or_default()
                .1
        }
    }

    /// The string at `key`, or an empty one.
    pub fn text(&self, key: &str) -> Cow<'a, str> {
        self.get(key).text().unwrap_or_default()
    }

    /// The count at `key`, or zero.
    pub fn count(&self, key: &str) -> u64 {
        self.get(key).count().unwrap_or(0)
    }

    /// The object at `key`, or an empty one.
    pub fn object(&self, key: &str) -> Object<'a> {
        self.get(key).object()
    }

    pub fn has(&self, key: &str) -> bool {
        self.get(key).is_present()
    }

    pub fn is_true(&self, key: &str) -> bool {
        self.get(key).raw() == "true"
    }

    pub fn members(&self) -> impl Iterator<Item = (Cow<'a, str>, Json<'a>)> + use<'a> {
        self.0
            .clone()
            .inside()
            .map(|member| (unescape(member.node().key).unwrap_or_default(), member))
    }
}

impl<'a> Json<'a> {
    fn node(&self) -> Node<'a> {
        self.0.as_ref().map_or(
            Node {
                raw: "null",
                ..Node::default()
            },
            |(nodes, place)| nodes[*place],
        )
    }

    /// The value as it was written.
    pub fn raw(&self) -> &'a str {
        self.node().raw
    }

    pub fn is_present(&self) -> bool {
        self.raw() != "null"
    }

    /// With its members outlined, if it starts with `bracket`.
    fn opened(&self, bracket: char) -> Self {
        match self.node() {
            node if !node.raw.starts_with(bracket) => Self(None),
            Node { inner: 0, raw, .. } if raw.len() > 2 => {
                Self(outline(raw).ok().map(|nodes| (nodes.into(), 0)))
            }
            _ => self.clone(),
        }
    }

    fn inside(self) -> impl Iterator<Item = Self> + use<'a> {
        self.0.into_iter().flat_map(|(nodes, parent)| {
            let (mut place, last) = (parent + 1, parent + nodes[parent].inner);
            std::iter::from_fn(move || {
                let member = Self(Some((nodes.clone(), (place <= last).then_some(place)?)));
                place += nodes[place].inner + 1;
                Some(member)
            })
        })
    }

    /// A string that is not empty.
    pub fn text(&self) -> Option<Cow<'a, str>> {
        /// As in `\ud83c\udfc1`.
        const LONGEST_ESCAPE: usize = 12;
        let inside = self
            .raw()
            .strip_prefix('"')?
            .strip_suffix('"')
            .filter(|inside| !inside.is_empty())?;
        if inside.len() <= MAX_TEXT_BYTES {
            return unescape(inside);
        }
        // The cut may fall inside a character or an escape.
        (0..LONGEST_ESCAPE).find_map(|back| unescape(inside.get(..MAX_TEXT_BYTES - back)?))
    }

    /// A number, even a quoted one.
    pub fn number(&self) -> Option<f64> {
        self.raw()
            .trim_matches('"')
            .parse()
            .ok()
            .filter(|number: &f64| number.is_finite())
    }

    pub fn count(&self) -> Option<u64> {
        self.number()
            .filter(|number| (0.0..MAX_COUNT).contains(number))
            .map(|number| number as u64)
    }

    /// An RFC 3339 string, or milliseconds since the epoch.
    pub fn time(&self) -> Option<Millis> {
        let number = || {
            self.number()
                .filter(|ms| (0.0..clock::LAST_TIME as f64).contains(ms))
                .map(|ms| ms as Millis)
        };
        self.text()
            .and_then(|text| clock::parse(&text))
            .or_else(number)
    }

    pub fn object(self) -> Object<'a> {
        Object(self.opened('{'))
    }

    pub fn items(&self) -> impl Iterator<Item = Json<'a>> + use<'a> {
        self.opened('[').inside()
    }
}

/// `inside` is what stands between a string's quotes.
fn unescape(inside: &str) -> Option<Cow<'_, str>> {
    if !inside.contains('\\') {
        return Some(inside.into());
    }
    // As bytes, because JavaScript cuts strings through surrogate pairs, and `str` would refuse those.
    serde_json::Deserializer::from_str(&["\"", inside, "\""].concat())
        .deserialize_bytes(Lossy)
        .ok()
        .map(Cow::Owned)
}

/// Like `String::from_utf8_lossy`, but with the strict check first, which is many times faster.
pub(super) fn lossy_text(bytes: &[u8]) -> Cow<'_, str> {
    match simdutf8::basic::from_utf8(bytes) {
        Ok(text) => text.into(),
        Err(_) if bytes.len() <= MAX_TEXT_BYTES => String::from_utf8_lossy(bytes),
        // The usual replacement is three bytes long, and would triple a huge line.
        Err(_) => {
            let mut text = String::with_capacity(bytes.len());
            bytes
                .utf8_chunks()
                .for_each(|chunk| text.extend([chunk.valid(), &"???"[..chunk.invalid().len()]]));
            text.into()
        }
    }
}

struct Lossy;

impl Visitor<'_> for Lossy {
    type Value = String;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("a string")
    }

    fn visit_bytes<E>(self, bytes: &[u8]) -> Result<String, E> {
        Ok(lossy_text(bytes).into_owned())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn a_field_of_the_wrong_type_is_absent() {
        let record =
            Object::parse(r#"{"a":[1],"b":"7","c":-1,"d":1e400,"e":{"f":"g\ud83d"}}"#).unwrap();
        assert_eq!((record.text("a").as_ref(), record.count("a")), ("", 0));
        assert_eq!(
            [record.count("b"), record.count("c"), record.count("d")],
            [7, 0, 0]
        );
        assert!(record.object("e").text("f").starts_with('g'));
        assert!(!record.object("b").has("f"));
    }

    fn random(rng: &mut fastrand::Rng, depth: u32) -> Value {
        let members = if depth == 10 && rng.u8(..10) == 0 {
            1500
        } else {
            rng.usize(..4)
        };
        match rng.u8(if depth == 0 { 0..3 } else { 0..7 }) {
            0 => rng.i32(..).into(),
            1 => Value::Null,
            2 => (0..rng.usize(..8))
                .map(|_| {
                    rng.choice(['"', '\\', 'é', '\n', '}', '[', ',', 'a'])
                        .unwrap()
                })
                .collect::<String>()
                .into(),
            3 | 4 => (0..members).map(|_| random(rng, depth - 1)).collect(),
            _ => Value::Object(
                (0..members)
                    .map(|key| (format!("k{key}"), random(rng, depth - 1)))
                    .collect(),
            ),
        }
    }

    fn rebuild(json: Json) -> Value {
        match json.raw().as_bytes()[0] {
            b'{' => Value::Object(
                json.object()
                    .members()
                    .map(|(key, member)| (key.into(), rebuild(member)))
                    .collect(),
            ),
            b'[' => json.items().map(rebuild).collect(),
            b'"' => json.text().unwrap_or_default().into(),
            _ => json.raw().parse().unwrap(),
        }
    }

    #[test]
    fn it_reads_what_serde_wrote_and_refuses_any_part_of_it() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..200 {
            let value = json!({"a": random(&mut rng, 10), "b": random(&mut rng, 3)});
            let text = if rng.bool() {
                format!("{value}")
            } else {
                format!("{value:#}")
            };
            let record = Object::parse(&text).unwrap();
            assert_eq!(
                json!({"a": rebuild(record.get("a")), "b": rebuild(record.get("b"))}),
                value
            );
            assert!(
                Object::parse(&text[..text.floor_char_boundary(rng.usize(..text.len()))]).is_err()
            );
        }
        for broken in [
            r#"{"a":1,}"#,
            r#"{"a" 1}"#,
            r#"{"a":x}"#,
            r#"{"a":[1}"#,
            r#"{,"a":1}"#,
            "{}{}",
            "[]",
        ] {
            assert!(Object::parse(broken).is_err(), "{broken}");
        }
    }

    #[test]
    fn a_key_may_have_escapes() {
        let record = Object::parse(r#"{"C:\\app":1,"\u00e9":2}"#).unwrap();
        assert_eq!([record.count("C:\\app"), record.count("é")], [1, 2]);
    }

    #[test]
    fn members_past_the_limit_are_ignored() {
        let text = format!(r#"{{"many":[{}0],"n":1}}"#, "[0],".repeat(70_000));
        let record = Object::parse(&text).unwrap();
        assert_eq!(
            (record.get("many").items().count(), record.count("n")),
            (65_536, 1)
        );
    }

    #[test]
    fn deep_nesting_does_not_overflow_the_stack() {
        let deep = format!(
            r#"{{"deep":{}{},"n":1}}"#,
            "[".repeat(200_000),
            "]".repeat(200_000)
        );
        assert_eq!(Object::parse(&deep).unwrap().count("n"), 1);
    }

    #[test]
    fn times_come_in_three_spellings() {
        let record = Object::parse(
            r#"{"a":"1970-01-01T00:00:01.5Z","b":"1970-01-01T01:00:01.5+01:00","c":1500}"#,
        )
        .unwrap();
        assert_eq!(
            ["a", "b", "c"].map(|key| record.get(key).time()),
            [Some(1500); 3]
        );
    }

    #[test]
    fn a_huge_string_is_cut_at_a_whole_character_wherever_the_limit_falls() {
        for (written, read) in [("\\u00e9", 'é'), ("🏁", '🏁'), ("\\\\", '\\')] {
            for lead in 0..written.len() {
                let text = format!(
                    r#"{{"a":"{}{}"}}"#,
                    "x".repeat(MAX_TEXT_BYTES - 20 - lead),
                    written.repeat(20)
                );
                let cut = Object::parse(&text).unwrap().text("a");
                assert!(
                    cut.len() <= MAX_TEXT_BYTES && cut.ends_with(read),
                    "{written} {lead}"
                );
            }
        }
    }

    #[test]
    fn a_huge_line_that_is_not_utf8_does_not_grow() {
        let bytes = b"\xffa\xf0\x9f".repeat(MAX_TEXT_BYTES);
        assert!(lossy_text(&bytes) == "?a??".repeat(MAX_TEXT_BYTES));
    }

    #[test]
    fn a_count_or_a_date_past_belief_is_absent() {
        let record = Object::parse(
            r#"{"a":9999999999999,"b":1e13,"c":253402300798999,"d":253402300799000}"#,
        )
        .unwrap();
        assert_eq!(
            ["a", "b"].map(|key| record.get(key).count().is_some()),
            [true, false]
        );
        assert_eq!(
            ["c", "d"].map(|key| record.get(key).time().is_some()),
            [true, false]
        );
    }
}
