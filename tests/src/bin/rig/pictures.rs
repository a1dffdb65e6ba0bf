//! `docs/dashboard.png` and `docs/demo.gif`, from the demo.

use std::fs::File;
use std::io::Cursor;
use std::time::Instant;

use pitlane_shared::State;
use pitlane_tests::browser::Browser;
use pitlane_tests::lab::Lab;

const FRAMES: usize = 40;

pub fn make() {
    let lab = Lab::default();
    let demo = lab.launch(&mut lab.pitlane(&["demo", "--no-open", "--port", "0"]));
    let mut browser = Browser::on(&lab, &demo);
    let opened = Instant::now();
    demo.wait_for_board("a lively board", |board| {
        let shows = |state| board.sessions.iter().any(|session| session.state == state);
        opened.elapsed().as_secs() >= 5 && shows(State::NeedsYou) && shows(State::Tool)
    });
    std::fs::write("docs/dashboard.png", browser.screenshot()).unwrap();

    browser.resize(1600, 900, 0.5);
    let shots: Vec<_> = (0..=FRAMES)
        .map(|_| (browser.screenshot(), Instant::now()))
        .collect();
    let mut animation =
        gif::Encoder::new(File::create("docs/demo.gif").unwrap(), 800, 450, &[]).unwrap();
    animation.set_repeat(gif::Repeat::Infinite).unwrap();
    let mut before: Vec<u8> = Vec::new();
    for ((shot, taken), (_, next)) in shots.iter().zip(&shots[1..]) {
        let pixels = rgb(shot);
        // A pixel that has not changed is left clear, which makes the file several times smaller.
        let alpha = |place: usize, pixel: &[u8]| {
            if before.get(place * 3..place * 3 + 3) == Some(pixel) {
                0
            } else {
                255
            }
        };
        let mut changes: Vec<u8> = pixels
            .chunks(3)
            .enumerate()
            .flat_map(|(place, pixel)| [pixel[0], pixel[1], pixel[2], alpha(place, pixel)])
            .collect();
        changes
            .chunks_mut(4)
            .filter(|pixel| pixel[3] == 0)
            .for_each(|pixel| pixel.fill(0));
        let mut frame = gif::Frame::from_rgba_speed(800, 450, &mut changes, 10);
        frame.delay = (next.duration_since(*taken).as_millis() / 10) as u16;
        animation.write_frame(&frame).unwrap();
        before = pixels;
    }
}

fn rgb(png: &[u8]) -> Vec<u8> {
    let mut reader = png::Decoder::new(Cursor::new(png)).read_info().unwrap();
    let mut pixels = vec![0; reader.output_buffer_size().unwrap()];
    let samples = reader.next_frame(&mut pixels).unwrap().color_type.samples();
    pixels
        .chunks(samples)
        .flat_map(|pixel| [pixel[0], pixel[1], pixel[2]])
        .collect()
}
