//! A turn's course as the store keeps it. Courses are most of a store, and their JSON is five times the size.

use pitlane_shared::{Activity, Millis, Span};
use rusqlite::types::ValueRef;
use serde::{Deserialize, Serialize};

use crate::rows::Course;

/// An activity is stored as its place here, so this may grow only at its end.
const ACTIVITIES: [Activity; 5] = [
    Activity::Thinking,
    Activity::Tool,
    Activity::NeedsYou,
    Activity::Error,
    Activity::Unknown,
];

/// It is stored in postcard's format, so its fields and their order are part of the store's format.
/// Each entry begins with its time less that of the entry before it.
#[derive(Serialize, Deserialize)]
struct Packed<'a> {
    /// With its duration and its activity.
    spans: Vec<(Millis, Millis, usize)>,
    /// With its duration and its name.
    #[serde(borrow)]
    tools: Vec<(Millis, Millis, &'a str)>,
    context: Vec<(Millis, u64)>,
    /// As JSON, since a look can gain fields. It comes last, where it shows that a row's end is whole.
    looks: &'a str,
}

pub fn pack(course: &Course) -> anyhow::Result<Vec<u8>> {
    let looks = serde_json::to_string(&course.looks)?;
    let [mut spans_clock, mut tools_clock, mut context_clock] = [Clock(0); 3];
    let pack_span = |&Span(start, end, activity): &Span| {
        let place = ACTIVITIES.iter().take_while(|&&other| other != activity);
        (spans_clock.step_to(start), end - start, place.count())
    };
    let tools = course.tools.iter();
    let context = course.context.iter();
    let packed = Packed {
        spans: course.spans.iter().map(pack_span).collect(),
        tools: tools
            .map(|(at, duration, name)| (tools_clock.step_to(*at), *duration, name.as_str()))
            .collect(),
        context: context
            .map(|&(at, tokens)| (context_clock.step_to(at), tokens))
            .collect(),
        looks: &looks,
    };
    Ok(postcard::to_allocvec(&packed)?)
}

/// A column of text holds JSON, as all of format 1's do.
pub fn unpack(stored: ValueRef) -> anyhow::Result<Course> {
    let ValueRef::Blob(bytes) = stored else {
        return Ok(serde_json::from_slice(stored.as_bytes()?)?);
    };
    let packed: Packed = postcard::from_bytes(bytes)?;
    let [mut spans_clock, mut tools_clock, mut context_clock] = [Clock(0); 3];
    let unpack_span = |(step, duration, place): (Millis, Millis, usize)| {
        let start = spans_clock.advance(step);
        let activity = ACTIVITIES.get(place).copied().unwrap_or(Activity::Unknown);
        Span(start, start.saturating_add(duration), activity)
    };
    let tools = packed.tools.into_iter();
    let context = packed.context.into_iter();
    Ok(Course {
        spans: packed.spans.into_iter().map(unpack_span).collect(),
        tools: tools
            .map(|(step, duration, name)| (tools_clock.advance(step), duration, name.to_owned()))
            .collect(),
        context: context
            .map(|(step, tokens)| (context_clock.advance(step), tokens))
            .collect(),
        looks: serde_json::from_str(packed.looks)?,
    })
}

/// The time of the last entry.
#[derive(Clone, Copy)]
struct Clock(Millis);

impl Clock {
    fn step_to(&mut self, at: Millis) -> Millis {
        at - std::mem::replace(&mut self.0, at)
    }

    fn advance(&mut self, step: Millis) -> Millis {
        self.0 = self.0.saturating_add(step);
        self.0
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rows::Look;
    use crate::store::damage::is_damage;

    const JSON: &str = r#"{"spans":[[1000,1500,"thinking"],[1500,1400,"unknown"]],
        "tools":[[1500,7,"Bash"],[1200,0,"é"]],"context":[[1500,200]],"looks":[[1000,{}]]}"#;
    const PACKED: &[u8] = b"\x02\xd0\x0f\xe8\x07\x00\xe8\x07\xc7\x01\x04\
        \x02\xb8\x17\x0e\x04Bash\xd7\x04\x00\x02\xc3\xa9\x01\xb8\x17\xc8\x01\x0b[[1000,{}]]";

    #[test]
    fn both_stored_forms_give_the_same_course() {
        let course = unpack(ValueRef::Text(JSON.as_bytes())).unwrap();
        assert_eq!(course.looks, [(1000, Look::default())]);
        assert_eq!(pack(&course).unwrap(), PACKED);
        assert_eq!(unpack(ValueRef::Blob(PACKED)).unwrap(), course);
    }

    #[test]
    fn a_course_whose_end_is_cut_off_or_wiped_is_damage() {
        for length in 0..PACKED.len() {
            let mut wiped = PACKED.to_vec();
            wiped[length..].fill(0);
            for bytes in [&PACKED[..length], &wiped] {
                assert!(is_damage(&unpack(ValueRef::Blob(bytes)).unwrap_err()));
            }
        }
    }
}
