//! What the dashboard costs, in software-rendered Chromium at 1600x900.

use std::time::{Duration, Instant};

use pitlane_tests::browser::Browser;
use pitlane_tests::claude::Claude;
use pitlane_tests::process::family;
use serde_json::json;

use super::load::Load;
use super::sampler::keep_busy;
use crate::meter::{Meter, resident_mib};

/// As long as a busy session's turn.
const WINDOW: Duration = Duration::from_secs(12);
/// A browser collects its garbage and gives memory back in the first seconds after a tab is hidden.
const LEAD: Duration = Duration::from_secs(10);
const COUNT_FRAMES: &str = "window.frames_asked = 0; const ask = requestAnimationFrame; \
    window.requestAnimationFrame = draw => ask(time => { frames_asked++; draw(time) })";
const API_BYTES: &str = "performance.getEntries().filter(entry => entry.name.includes('/api/')).reduce((sum, entry) => sum + entry.transferSize, 0)";
const BYTES_LOADED: &str =
    "performance.getEntries().reduce((sum, entry) => sum + (entry.transferSize ?? 0), 0)";

fn metric(browser: &mut Browser, name: &str) -> f64 {
    let metrics = browser.call("Performance.getMetrics", json!({}));
    metrics["metrics"]
        .as_array()
        .unwrap()
        .iter()
        .find(|metric| metric["name"] == name)
        .unwrap()["value"]
        .as_f64()
        .unwrap()
}

/// Frames a second, main-thread milliseconds a second, and the whole browser's share of a core.
fn watch(browser: &mut Browser) -> (f64, f64, f64) {
    browser.run("frames_asked = 0");
    let busy = metric(browser, "TaskDuration");
    let meter = Meter::start(family(browser.process.pid()));
    std::thread::sleep(WINDOW);
    let cpu = meter.cpu_percent();
    let frames = browser.run("frames_asked").as_f64().unwrap();
    let seconds = WINDOW.as_secs_f64();
    (
        frames / seconds,
        (metric(browser, "TaskDuration") - busy) * 1000.0 / seconds,
        cpu,
    )
}

pub fn costs(load: &Load) {
    let sampler = load.serve(0);
    let mut browser = Browser::on(&load.lab, &sampler);
    println!(
        "first load: {:.0} KB",
        browser.run(BYTES_LOADED).as_f64().unwrap() / 1000.0
    );
    browser.call("Performance.enable", json!({}));
    browser.run(COUNT_FRAMES);

    let mut sessions = load.sessions(10);
    browser.wait_for("document.querySelectorAll('[id^=row-]').length == 10");
    std::thread::sleep(WINDOW);
    let (frames, _, cpu) = watch(&mut browser);
    println!("10 idle cars: {frames:.1} frames a second, the whole browser {cpu:.1}% CPU");

    let mut measure = |what: &str, browser: &mut Browser, count: usize| {
        sessions.extend(load.sessions(count - sessions.len()));
        sampler.wait_for_board("the cars", |board| board.sessions.len() == count);
        let (frames, busy_ms, cpu) = while_busy(&mut sessions, browser);
        let frame_ms = busy_ms / frames;
        println!(
            "{count} busy cars, {what}: the whole browser {cpu:.1}% CPU, {frames:.0} frames a second of {frame_ms:.1} ms"
        );
    };
    // A headless window's focus cannot be moved.
    browser.run("document.hasFocus = () => true");
    measure("focused", &mut browser, 10);
    browser.run("document.hasFocus = () => false");
    measure("not focused", &mut browser, 10);
    browser.set_hidden(true);
    measure("hidden", &mut browser, 10);
    browser.set_hidden(false);
    browser.run("document.hasFocus = () => true");
    measure("focused", &mut browser, 100);
    println!(
        "the page's API traffic in all: {} bytes",
        browser.run(API_BYTES)
    );
    sessions.into_iter().for_each(Claude::leave);
}

fn while_busy(sessions: &mut [Claude], browser: &mut Browser) -> (f64, f64, f64) {
    std::thread::scope(|scope| {
        scope.spawn(|| keep_busy(sessions, Instant::now() + LEAD + WINDOW, |_, _| ()));
        std::thread::sleep(LEAD);
        watch(browser)
    })
}

pub fn turnover(load: &Load) {
    const AT_ONCE: usize = 250;
    let sampler = load.serve(0);
    let mut browser = Browser::on(&load.lab, &sampler);
    browser.call("Performance.enable", json!({}));
    for count in (AT_ONCE..=10_000).step_by(AT_ONCE) {
        let sessions: Vec<Claude> = (0..AT_ONCE)
            .map(|number| load.lab.claude(&format!("brief-{number}")))
            .collect();
        sampler.wait_for_board("them to come", |board| {
            sessions.iter().all(|claude| {
                board
                    .sessions
                    .iter()
                    .any(|session| session.pid == Some(claude.pid))
            })
        });
        sessions.into_iter().for_each(Claude::leave);
        if count % 2500 == 0 {
            sampler.wait_for_board("them to go", |board| board.sessions.is_empty());
            browser.wait_for("!document.querySelector('[id^=row-]')");
            browser.call("HeapProfiler.collectGarbage", json!({}));
            let heap = metric(&mut browser, "JSHeapUsedSize") / 1e6;
            let nodes = metric(&mut browser, "Nodes");
            let largest = family(browser.process.pid())
                .into_iter()
                .map(resident_mib)
                .fold(0.0, f64::max);
            println!(
                "after {count} sessions: {heap:.1} MB of script heap, {nodes} nodes, largest process {largest:.0} MiB"
            );
        }
    }
}
