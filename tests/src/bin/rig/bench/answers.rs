//! How soon an answer reaches the agent's plugin.

use std::time::Instant;

use pitlane_tests::device::answer;
use pitlane_tests::lab::Lab;

use super::load::Load;
use crate::meter::spread;

pub fn from_a_device(_load: &Load) {
    let lab = Lab::default();
    lab.turn_answering_on();
    let sampler = lab.serve();
    let mut plugin = lab.plugin("app");
    let device = lab.pair(&sampler, "phone", &[]);
    let time = |number| {
        let command = format!("echo {number}");
        plugin.ask_to_run(&command);
        let session = sampler.wait_for_session("the offer", |session| {
            let is_new = session.tool_summary.as_ref() == Some(&command);
            is_new && !session.requests[0].answers.is_empty()
        });
        let sent_at = Instant::now();
        std::thread::scope(|scope| {
            scope.spawn(|| device.command(&sampler, answer(&session.requests[0], "allow")));
            let instruction = plugin.receive();
            let took = sent_at.elapsed();
            plugin.carry_out(&instruction);
            took
        })
    };
    println!(
        "an answer, from its post to the agent: {}",
        spread((0..200).map(time).collect())
    );
}
