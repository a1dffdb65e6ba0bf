//! A forgiving view of JSON.
//!
//! Values are parsed only when asked for, so a huge tool output is never copied. A field of an
//! unexpected type reads as absent, so only that field is lost and not the whole line.

use std::borrow::Cow;
use std::fmt;
use std::rc::Rc;

use pitlane_core::text::{is_plain_id, one_line};
use pitlane_core::time::LAST_TIME;
use pitlane_shared::Millis;
use serde::de::{Deserializer, Visitor};

use super::outline::{Node, outline};

/// Only this much of a string is read, because undoing its escapes takes three times its size.
const MAX_TEXT_BYTES: usize = 1 << 20;
/// Larger counts are nonsense, and would overflow sums.
const MAX_COUNT: f64 = 1e13;

/// A JSON object. The default one has no members.
#[derive(Default)]
pub struct Object<'a>(Json<'a>);

/// A JSON value that may be absent. An absent one reads as `null`.
#[derive(Clone, Default)]
pub struct Json<'a>(Option<Position<'a>>);

/// Where a value is in the outline of a text.
#[derive(Clone)]
struct Position<'a> {
    nodes: Rc<Vec<Node<'a>>>,
    index: usize,
}

/// Why a text is not a JSON object.
#[derive(Debug)]
pub enum Malformed {
    /// It stops being JSON at this offset.
    At(usize),
    /// It is JSON, but not an object.
    OtherValue,
    TooDeep,
}

impl fmt::Display for Malformed {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::At(offset) => write!(out, "it goes wrong or breaks off at byte {}", offset + 1),
            Self::TooDeep => out.write_str("it is nested too deep"),
            Self::OtherValue => out.write_str("it is another kind of value"),
        }
    }
}

impl std::error::Error for Malformed {}

impl<'a> Object<'a> {
    pub fn parse(text: &'a str) -> Result<Self, Malformed> {
        Self::parse_within(text, usize::MAX)
    }

    /// No depth does any harm here. `max_depth` is for text that comes with a stated limit.
    pub fn parse_within(text: &'a str, max_depth: usize) -> Result<Self, Malformed> {
        let root = Json::parse(text, max_depth)?;
        if root.raw().starts_with('{') {
            Ok(Self(root))
        } else {
            Err(Malformed::OtherValue)
        }
    }

    pub fn get(&self, key: &str) -> Json<'a> {
        let Self(Json(Some(object))) = self else {
            return Json::ABSENT;
        };
        if let Some(member) = object.member_written_as(key) {
            return Json(Some(member));
        }
        if is_plain_key(key) {
            return Json::ABSENT;
        }
        // A key that is a path or a model's name may have been written with escapes.
        match self.members().find(|(name, _)| name == key) {
            Some((_, value)) => value,
            None => Json::ABSENT,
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

    /// Whether `key` has a value other than `null`.
    pub fn has(&self, key: &str) -> bool {
        self.get(key).is_present()
    }

    pub fn is_true(&self, key: &str) -> bool {
        self.get(key).raw() == "true"
    }

    /// Each key with its value, in the order in which they were written.
    pub fn members(&self) -> impl Iterator<Item = (Cow<'a, str>, Json<'a>)> + use<'a> {
        Children::of(self.0.clone()).map(|member| {
            let key = unescape(member.node().key).unwrap_or_default();
            (key, member)
        })
    }
}

impl<'a> Json<'a> {
    const ABSENT: Self = Self(None);

    /// The value as it was written.
    pub fn raw(&self) -> &'a str {
        self.node().raw
    }

    pub fn is_present(&self) -> bool {
        self.raw() != "null"
    }

    /// A string that is not empty.
    pub fn text(&self) -> Option<Cow<'a, str>> {
        let escaped = self.raw().strip_prefix('"')?.strip_suffix('"')?;
        if escaped.is_empty() {
            None
        } else if escaped.len() <= MAX_TEXT_BYTES {
            unescape(escaped)
        } else {
            unescape_start(escaped)
        }
    }

    /// A string that is safe to put into a path.
    pub fn plain_id(&self) -> Option<Cow<'a, str>> {
        self.text().filter(|id| is_plain_id(id))
    }

    /// A string, as one short line.
    pub fn line(&self) -> Option<String> {
        self.text().map(|text| one_line(&text))
    }

    /// A number, even a quoted one.
    pub fn number(&self) -> Option<f64> {
        let number: f64 = self.raw().trim_matches('"').parse().ok()?;
        number.is_finite().then_some(number)
    }

    pub fn count(&self) -> Option<u64> {
        let number = self.number()?;
        (0.0..MAX_COUNT).contains(&number).then_some(number as u64)
    }

    /// An RFC 3339 string, or milliseconds since the epoch.
    pub fn time(&self) -> Option<Millis> {
        if let Some(text) = self.text()
            && let Ok(time) = text.parse::<jiff::Timestamp>()
        {
            return Some(time.as_millisecond());
        }
        let millis = self.number()?;
        let is_in_range = (0.0..LAST_TIME as f64).contains(&millis);
        is_in_range.then_some(millis as Millis)
    }

    /// The value as an object, which is empty if the value is anything else.
    pub fn object(self) -> Object<'a> {
        Object(self.container('{'))
    }

    /// The items of an array. Any other value has none.
    pub fn items(&self) -> impl Iterator<Item = Json<'a>> + use<'a> {
        Children::of(self.container('['))
    }

    pub fn has_items(&self) -> bool {
        self.items().next().is_some()
    }

    fn parse(text: &'a str, max_depth: usize) -> Result<Self, Malformed> {
        let outline = outline(text).map_err(Malformed::At)?;
        if outline.depth > max_depth {
            return Err(Malformed::TooDeep);
        }
        let nodes = Rc::new(outline.nodes);
        Ok(Self(Some(Position { nodes, index: 0 })))
    }

    fn node(&self) -> Node<'a> {
        match &self.0 {
            Some(position) => position.nodes[position.index],
            None => Node {
                raw: "null",
                ..Node::default()
            },
        }
    }

    /// The value with its children outlined. It is absent unless it starts with `bracket`.
    fn container(&self, bracket: char) -> Self {
        let node = self.node();
        if !node.raw.starts_with(bracket) {
            return Self::ABSENT;
        }
        let was_skipped = node.descendants == 0 && node.raw.len() > "{}".len();
        if was_skipped {
            Self::parse(node.raw, usize::MAX).unwrap_or_default()
        } else {
            self.clone()
        }
    }
}

impl Position<'_> {
    fn at(&self, index: usize) -> Self {
        Self {
            nodes: Rc::clone(&self.nodes),
            index,
        }
    }

    /// The index of the first node that is not inside this value.
    #[inline]
    fn end(&self) -> usize {
        self.index + self.nodes[self.index].descendants + 1
    }

    /// Finds a member by its key as it stands in the text, with no escapes undone.
    #[inline]
    fn member_written_as(&self, key: &str) -> Option<Self> {
        let end = self.end();
        let mut index = self.index + 1;
        while index < end {
            let node = &self.nodes[index];
            if node.key == key {
                return Some(self.at(index));
            }
            index += node.descendants + 1;
        }
        None
    }
}

/// The values directly inside an object or an array.
#[derive(Default)]
struct Children<'a> {
    parent: Option<Position<'a>>,
    next: usize,
    end: usize,
}

impl<'a> Children<'a> {
    fn of(container: Json<'a>) -> Self {
        match container.0 {
            Some(parent) => Self {
                next: parent.index + 1,
                end: parent.end(),
                parent: Some(parent),
            },
            None => Self::default(),
        }
    }
}

impl<'a> Iterator for Children<'a> {
    type Item = Json<'a>;

    fn next(&mut self) -> Option<Json<'a>> {
        if self.next >= self.end {
            return None;
        }
        let child = self.parent.as_ref()?.at(self.next);
        self.next = child.end();
        Some(Json(Some(child)))
    }
}

/// The lines of a text that are JSON objects.
pub fn records(text: &str) -> impl DoubleEndedIterator<Item = Object<'_>> {
    text.lines().filter_map(|line| Object::parse(line).ok())
}

/// Whether `key` has only characters that no writer escapes.
fn is_plain_key(key: &str) -> bool {
    key.bytes()
        .all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$'))
}

/// `escaped` is what stands between a string's quotes.
fn unescape(escaped: &str) -> Option<Cow<'_, str>> {
    if !escaped.contains('\\') {
        return Some(escaped.into());
    }
    let quoted = ["\"", escaped, "\""].concat();
    // It is read as bytes because JavaScript cuts strings in the middle of surrogate pairs, which
    // reading it as a `str` would refuse.
    let text = serde_json::Deserializer::from_str(&quoted).deserialize_bytes(LossyTextVisitor);
    text.ok().map(Cow::Owned)
}

/// Unescapes the start of a string that is longer than `MAX_TEXT_BYTES`.
fn unescape_start(escaped: &str) -> Option<Cow<'_, str>> {
    const LONGEST_ESCAPE: usize = r"\ud83c\udfc1".len();
    // The cut may fall inside a character or an escape, so it moves back until it does not.
    (0..LONGEST_ESCAPE).find_map(|back| {
        let start = escaped.get(..MAX_TEXT_BYTES - back)?;
        unescape(start)
    })
}

/// Like `String::from_utf8_lossy`, but with the strict check first, which is many times faster.
pub(super) fn lossy_text(bytes: &[u8]) -> Cow<'_, str> {
    if let Ok(text) = simdutf8::basic::from_utf8(bytes) {
        return text.into();
    }
    if bytes.len() <= MAX_TEXT_BYTES {
        return String::from_utf8_lossy(bytes);
    }
    // The usual replacement character is three bytes long and could triple a huge line, so each
    // invalid byte becomes a question mark.
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        text.push_str(chunk.valid());
        for _ in chunk.invalid() {
            text.push('?');
        }
    }
    text.into()
}

struct LossyTextVisitor;

impl Visitor<'_> for LossyTextVisitor {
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
        assert_eq!(record.text("a"), "");
        assert_eq!(record.count("a"), 0);
        assert_eq!(
            [record.count("b"), record.count("c"), record.count("d")],
            [7, 0, 0]
        );
        assert!(record.object("e").text("f").starts_with('g'));
        assert!(!record.object("b").has("f"));
    }

    fn random_text(rng: &mut fastrand::Rng) -> String {
        let letters = ['"', '\\', 'é', '\n', '}', '[', ',', 'a'];
        let length = rng.usize(..8);
        (0..length).map(|_| rng.choice(letters).unwrap()).collect()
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
            2 => random_text(rng).into(),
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
            let cut = text.floor_char_boundary(rng.usize(..text.len()));
            assert!(Object::parse(&text[..cut]).is_err());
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
        assert_eq!(record.get("many").items().count(), 65_536);
        assert_eq!(record.count("n"), 1);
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
