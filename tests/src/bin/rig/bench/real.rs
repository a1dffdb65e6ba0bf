//! Five real Claude Codes against the scripted API of the live tests.

use std::time::{Duration, Instant};

use pitlane_shared::State;
use pitlane_tests::lab::{Lab, fetched};
use pitlane_tests::socket::Mirror;
use pitlane_tests::tmux::Tmux;

use super::load::Load;
use super::peer::Abtop;
use super::sampler::{IDLE_WINDOW, SETTLING, listen};
use crate::agents::{self, Agent, Manner, SAFE};
use crate::model_api::ModelApi;

const COUNT: usize = 5;

pub fn five_claudes(_load: &Load) {
    let mut lab = Lab::default();
    let api = ModelApi::start();
    let programs = fetched("agents/node_modules/.bin");
    lab.set("PATH", format!("{}:/usr/bin:/bin", programs.display()));
    lab.script(SAFE, "sleep 1");
    let project = lab.folder("project");
    std::fs::rename(lab.path("bin").join(SAFE), project.join(SAFE)).unwrap();
    let manner = agents::set_up(Agent::Claude, &mut lab, &api.url, project.to_str().unwrap());
    let tmux = Tmux::start(&lab, "tmux");
    let open = |_| {
        let (pane, _) = tmux.open(
            &["new-session", "-x", "120", "-y", "40"],
            "project",
            manner.command,
        );
        tmux.wait_for_text(&pane, manner.ready);
        pane
    };
    let panes: Vec<String> = (0..COUNT).map(open).collect();
    let sampler = lab.serve();
    sampler.wait_for_board("their cars", |board| board.sessions.len() == COUNT);
    let mut mirror = Mirror::of(&sampler);
    let abtop = Abtop::start(&lab, "project");
    listen(&mut mirror, SETTLING);
    println!(
        "5 real Claude Codes, idle: {}",
        abtop.compare(&sampler, IDLE_WINDOW)
    );

    for pane in &panes {
        tmux.keys(pane, &["-l", "Go on"]);
        // An Enter that follows at once is taken for a part of a paste.
        std::thread::sleep(Duration::from_millis(500));
        tmux.keys(pane, &["Enter"]);
    }
    let time = SETTLING + IDLE_WINDOW;
    std::thread::scope(|scope| {
        scope.spawn(|| listen(&mut mirror, time));
        scope.spawn(move || play_the_model(&api, &manner, Instant::now() + time));
        std::thread::sleep(SETTLING);
        println!(
            "5 real Claude Codes, busy: {}",
            abtop.compare_at_work(&sampler, IDLE_WINDOW)
        );
    });
    let is_at_work = |session: &pitlane_shared::Session| {
        session.state != State::Idle && session.tool_calls > Some(5)
    };
    assert!(sampler.board().sessions.iter().all(is_at_work));
}

/// Each call takes a second, and asks for a command that takes another.
fn play_the_model(api: &ModelApi, manner: &Manner, end: Instant) {
    std::thread::scope(|scope| {
        while Instant::now() < end {
            let call = api.next(30_000).unwrap();
            let (tool, arguments) = (manner.shell_tool)(SAFE);
            scope.spawn(move || {
                std::thread::sleep(Duration::from_secs(1));
                call.use_tool(tool, arguments);
            });
        }
    });
}
