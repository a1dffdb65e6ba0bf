//! Where things are along a lane. Lengths are in design pixels, sixteen to the rem.

pub const CAR_LENGTH: f64 = 158.0;
/// Further subagents get no car of their own.
pub const MOST_ESCORTS: u32 = 3;
/// From one escort's nose to the next, at a car's full size.
const ESCORT_PITCH: f64 = 80.0;
/// Behind the nose: the car, and its smoke or its warning triangle.
const TRAIL: f64 = 216.0;
const GAP: f64 = 16.0;
/// With this much room ahead of the car, its caption goes there.
const ROOMY_CAPTION: f64 = 340.0;
/// A caption moves in such steps, so that the page is seldom laid out for it.
const CAPTION_STEP: f64 = 6.0;

/// How far along the track a context that is so full is. The low end is spread out, since most
/// sessions stay there.
pub fn place_of(fill: f64) -> f64 {
    fill.sqrt()
}

/// The horizontal measures, the same for every lane.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Track {
    /// The width of the rows, to the left of the track. Zero when they are stacked.
    pub tower: f64,
    pub width: f64,
    /// Where a nose is at 0% and at 100%, from the track's left edge.
    pub start: f64,
    pub finish: f64,
}

/// The room that a car and its escorts leave in their lane.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Berth {
    pub caption_left: f64,
    pub caption_width: f64,
    /// Buttons go to the lane's other end.
    pub is_car_on_the_right: bool,
}

impl Track {
    pub fn nose_at(&self, place: f64) -> f64 {
        self.start + place * (self.finish - self.start)
    }

    /// Where each escort's nose is, from the car's and at its full size. They follow it where
    /// there is room, and otherwise go ahead.
    pub fn escorts(
        &self,
        place: f64,
        scale: f64,
        subagents: u32,
    ) -> impl Iterator<Item = f64> + use<> {
        let count = subagents.min(MOST_ESCORTS);
        let have_room_behind =
            self.nose_at(place) >= (TRAIL + ESCORT_PITCH * f64::from(count)) * scale;
        (0..count).map(move |index| {
            let distance = ESCORT_PITCH * f64::from(index);
            if have_room_behind {
                -TRAIL - distance
            } else {
                ESCORT_PITCH + distance
            }
        })
    }

    pub fn berth(&self, place: f64, scale: f64, subagents: u32) -> Berth {
        let nose = (self.nose_at(place) / CAPTION_STEP).ceil() * CAPTION_STEP;
        let last_escort = self.escorts(place, scale, subagents).last().unwrap_or(0.0);
        let front = nose + last_escort.max(0.0) * scale + GAP;
        let rear = nose - CAPTION_STEP + (last_escort - ESCORT_PITCH).min(-TRAIL) * scale;
        let room_ahead = (self.finish - front - GAP / 4.0).max(0.0);
        let is_car_on_the_right = rear > room_ahead;
        let (caption_left, caption_end) = if room_ahead >= ROOMY_CAPTION || !is_car_on_the_right {
            (front, front + room_ahead)
        } else if rear - self.start >= ROOMY_CAPTION {
            (self.start + GAP, rear)
        } else {
            (GAP / 2.0, rear)
        };
        Berth {
            caption_left,
            caption_width: (caption_end - caption_left).max(0.0),
            is_car_on_the_right,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn at_any_fill_the_escorts_are_in_view_and_the_caption_is_clear_of_every_car() {
        for (width, scale) in [(1200.0, 1.0), (500.0, 0.8), (360.0, 0.55)] {
            let track = Track {
                tower: 0.0,
                width,
                start: CAR_LENGTH * scale + 14.0,
                finish: width - 24.0,
            };
            for (percent, subagents) in
                (0..=100).flat_map(|percent| [0, 1, 2].map(|count| (percent, count)))
            {
                let place = place_of(f64::from(percent) / 100.0);
                let nose = track.nose_at(place);
                let escorts = track
                    .escorts(place, scale, subagents)
                    .map(|at| (nose + at * scale, 70.0 * scale));
                let berth = track.berth(place, scale, subagents);
                for (front, length) in escorts.chain([(nose, CAR_LENGTH * scale)]) {
                    let case = format!("{width} wide, {percent}%, {subagents} subagents");
                    assert!(front - length >= 0.0 && front <= width, "{case}");
                    let caption_end = berth.caption_left + berth.caption_width;
                    assert!(
                        front <= berth.caption_left || caption_end <= front - length,
                        "{case}"
                    );
                }
            }
        }
    }
}
