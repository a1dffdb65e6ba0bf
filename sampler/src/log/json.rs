//! A forgiving view of JSON. Values are parsed only when asked for, so a huge tool output is never
//! copied, and a field of an unexpected type reads as absent, which costs one reading and not the line.

use std::borrow::Cow;
use std::fmt;

use pitlane_shared::Millis;
use serde::de::{Deserialize, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;

use crate::clock;

/// Members of one object or array past this many are ignored, to bound memory.
const MAX_MEMBERS: usize = 65_536;
/// Larger counts are nonsense, and would overflow sums.
const MAX_COUNT: f64 = 1e13;
/// The year 9999.
const LAST_TIME: f64 = 253_402_300_799_000.0;

#[derive(Default)]
pub struct Object<'a>(Vec<(Text<'a>, &'a RawValue)>);

/// A value that may be absent.
#[derive(Clone, Copy)]
pub struct Json<'a>(Option<&'a RawValue>);

impl<'a> Object<'a> {
    pub fn parse(text: &'a str) -> serde_json::Result<Self> {
        serde_json::from_str(text)
    }

    pub fn get(&self, key: &str) -> Json<'a> {
        Json(self.0.iter().find(|(name, _)| name.0 == key).map(|&(_, value)| value))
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

    pub fn members(&self) -> impl Iterator<Item = (&str, Json<'a>)> {
        self.0.iter().map(|(name, value)| (name.0.as_ref(), Json(Some(value))))
    }
}

impl<'a> Json<'a> {
    /// The value as it was written.
    pub fn raw(self) -> &'a str {
        self.0.map_or("null", RawValue::get)
    }

    pub fn is_present(self) -> bool {
        self.raw() != "null"
    }

    fn parse<T: Deserialize<'a>>(self, opening: char) -> Option<T> {
        self.raw().starts_with(opening).then(|| serde_json::from_str(self.raw()).ok())?
    }

    /// A string that is not empty.
    pub fn text(self) -> Option<Cow<'a, str>> {
        self.parse::<Text>('"').map(|text| text.0).filter(|text| !text.is_empty())
    }

    /// A number, even a quoted one.
    pub fn number(self) -> Option<f64> {
        self.raw().trim_matches('"').parse().ok().filter(|number: &f64| number.is_finite())
    }

    pub fn count(self) -> Option<u64> {
        self.number().filter(|number| (0.0..MAX_COUNT).contains(number)).map(|number| number as u64)
    }

    /// An RFC 3339 string, or milliseconds since the epoch.
    pub fn time(self) -> Option<Millis> {
        let number = || self.number().filter(|ms| (0.0..LAST_TIME).contains(ms)).map(|ms| ms as Millis);
        self.text().and_then(|text| clock::parse(&text)).or_else(number)
    }

    pub fn object(self) -> Object<'a> {
        self.parse('{').unwrap_or_default()
    }

    pub fn items(self) -> impl Iterator<Item = Json<'a>> {
        self.parse::<Items>('[').into_iter().flat_map(|items| items.0).map(|value| Json(Some(value)))
    }
}

struct Text<'a>(Cow<'a, str>);
struct Items<'a>(Vec<&'a RawValue>);

impl<'a> Deserialize<'a> for Text<'a> {
    fn deserialize<D: Deserializer<'a>>(input: D) -> Result<Self, D::Error> {
        struct Lossy;
        impl<'a> Visitor<'a> for Lossy {
            type Value = Text<'a>;
            fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
                out.write_str("a string")
            }
            fn visit_borrowed_bytes<E>(self, bytes: &'a [u8]) -> Result<Text<'a>, E> {
                Ok(Text(String::from_utf8_lossy(bytes)))
            }
            fn visit_bytes<E>(self, bytes: &[u8]) -> Result<Text<'a>, E> {
                Ok(Text(String::from_utf8_lossy(bytes).into_owned().into()))
            }
        }
        // As bytes, because JavaScript cuts strings through surrogate pairs, and `str` would refuse those.
        input.deserialize_bytes(Lossy)
    }
}

impl<'a> Deserialize<'a> for Object<'a> {
    fn deserialize<D: Deserializer<'a>>(input: D) -> Result<Self, D::Error> {
        struct Members;
        impl<'a> Visitor<'a> for Members {
            type Value = Object<'a>;
            fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
                out.write_str("an object")
            }
            fn visit_map<A: MapAccess<'a>>(self, mut map: A) -> Result<Object<'a>, A::Error> {
                let mut members = Vec::with_capacity(24);
                while let Some(member) = map.next_entry()? {
                    if members.len() < MAX_MEMBERS {
                        members.push(member);
                    }
                }
                Ok(Object(members))
            }
        }
        input.deserialize_map(Members)
    }
}

impl<'a> Deserialize<'a> for Items<'a> {
    fn deserialize<D: Deserializer<'a>>(input: D) -> Result<Self, D::Error> {
        struct Elements;
        impl<'a> Visitor<'a> for Elements {
            type Value = Items<'a>;
            fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
                out.write_str("an array")
            }
            fn visit_seq<A: SeqAccess<'a>>(self, mut sequence: A) -> Result<Items<'a>, A::Error> {
                let mut items = Vec::new();
                while items.len() < MAX_MEMBERS {
                    let Some(item) = sequence.next_element()? else { return Ok(Items(items)) };
                    items.push(item);
                }
                while sequence.next_element::<IgnoredAny>()?.is_some() {}
                Ok(Items(items))
            }
        }
        input.deserialize_seq(Elements)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_field_of_the_wrong_type_is_absent() {
        let record = Object::parse(r#"{"a":[1],"b":"7","c":-1,"d":1e400,"e":{"f":"g\ud83d"}}"#).unwrap();
        assert_eq!((record.text("a").as_ref(), record.count("a")), ("", 0));
        assert_eq!([record.count("b"), record.count("c"), record.count("d")], [7, 0, 0]);
        assert!(record.object("e").text("f").starts_with('g'));
        assert!(!record.object("b").has("f"));
    }

    #[test]
    fn deep_nesting_does_not_overflow_the_stack() {
        let deep = format!(r#"{{"deep":{}{},"n":1}}"#, "[".repeat(200_000), "]".repeat(200_000));
        assert_eq!(Object::parse(&deep).unwrap().count("n"), 1);
    }

    #[test]
    fn times_come_in_three_spellings() {
        let record =
            Object::parse(r#"{"a":"1970-01-01T00:00:01.5Z","b":"1970-01-01T01:00:01.5+01:00","c":1500}"#).unwrap();
        assert_eq!(["a", "b", "c"].map(|key| record.get(key).time()), [Some(1500); 3]);
    }
}
