//! The dashboard in Chromium. Any console error fails a test.

use pitlane_shared::{State, Switch};
use pitlane_tests::browser::Browser;
use pitlane_tests::lab::Lab;
use pitlane_tests::process::Signal;
use pitlane_tests::{wait_for, wait_for_value, wait_to_see};
use serde_json::json;

/// Where the rightmost pixel of Claude's livery is on the track, in percent of the context.
const NOSE_PERCENT: &str = "(() => {
  const canvas = document.querySelector('.cars');
  const copy = new OffscreenCanvas(canvas.width, canvas.height).getContext('2d');
  copy.drawImage(canvas, 0, 0);
  const pixels = copy.getImageData(0, 0, canvas.width, canvas.height).data;
  let right = 0;
  for (let i = 0; i < pixels.length; i += 4)
    if (pixels[i + 3] > 150 && pixels[i] > 150 && pixels[i + 1] < 145 && pixels[i + 2] < 100)
      right = Math.max(right, i / 4 % canvas.width);
  const box = canvas.getBoundingClientRect();
  const scale = document.querySelector('.scale div').getBoundingClientRect();
  const nose = box.left + (right + 2) * box.width / canvas.width;
  return Math.round(100 * ((nose - scale.left) / scale.width) ** 2);
})()";

/// Whether the page asks for no frame during the next twenty.
const IS_AT_REST: &str = "(async () => {
  const real = window.requestAnimationFrame; let asked = 0;
  window.requestAnimationFrame = callback => (asked++, real(callback));
  for (let i = 0; i < 20; i++) await new Promise(real);
  window.requestAnimationFrame = real;
  return asked == 0;
})()";

fn wait_for_pose(browser: &mut Browser, pose: &str) {
    wait_to_see(format!("The mascot: {pose}"), || {
        browser.run("document.querySelector('.mascot')?.ariaLabel")
    });
}

#[test]
fn the_history_shows_a_wait_and_replays_it() {
    let lab = Lab::default();
    let claude = lab.claude("<b>app");
    let sampler = lab.serve();
    claude.begin_turn();
    sampler.wait_for_state(claude.pid, State::Thinking);
    let mut browser = Browser::on(&lab, &sampler);
    claude.ask_to_run("ls");
    browser.wait_for("/^Today: .* of work/.test(document.querySelector('.today').textContent)");
    let waited_ms = || sampler.get("/api/history").json()["total"]["waitingMs"].as_i64();
    wait_for_value("a long wait", waited_ms, |&ms| ms > Some(2000));

    browser.call(
        "Emulation.setFocusEmulationEnabled",
        json!({"enabled": true}),
    );
    browser.run(
        "localStorage['pitlane.left'] = Date.now() - 4000e3; dispatchEvent(new Event('focus'))",
    );
    browser.wait_for(
        "/away for 1h.*<b>app waited longest/.test(document.querySelector('.away')?.textContent)",
    );

    browser.resize(1400, 1800, 1.0);
    browser.press("h");
    browser.wait_for_texts(".timeline bdi", &["<b>app"]);
    browser.wait_for("document.querySelector('.band .waiting').getBBox().width > 0");
    assert!(
        browser
            .texts(".tables td")
            .contains(&"claude-sonnet-4-5".to_owned())
    );
    browser.run(
        "{ const time = document.querySelector('.replay input'); time.value = 0; \
         time.dispatchEvent(new Event('input', {bubbles: true})) }",
    );
    browser.wait_for("document.querySelector('.replay .state')?.textContent == 'Thinking'");
    browser.assert_accessible();

    browser.click(".replay button", "600");
    browser.click(".replay button", "Replay");
    browser.wait_for_texts(".replay .state", &["Needs you"]);
    browser.wait_for_texts(".replay .go", &["Replay"]);
    browser.click(".history button", "Earlier");
    browser.wait_for_texts(".total", &["No agent worked in this stretch."]);
    browser.press("h");
    browser.wait_for_texts(".row .state", &["Needs you"]);
}

#[test]
fn a_hidden_page_keeps_only_its_title_current_and_catches_up_when_shown() {
    let lab = Lab::default();
    let claude = lab.claude("app");
    let leaver = lab.claude("leaver");
    let sampler = lab.serve();
    let mut browser = Browser::on(&lab, &sampler);
    browser.wait_for_texts(".row .state", &["Idle", "Idle"]);
    browser.set_hidden(true);
    leaver.leave();
    claude.begin_turn();
    claude.ask_to_run("make deploy");
    wait_to_see(
        "(1) app needs you. Allow Bash: make deploy · Pitlane",
        || browser.run("document.title"),
    );
    assert_eq!(browser.texts(".row .state"), ["Idle", "Idle"]);
    browser.set_hidden(false);
    browser.wait_for_texts(".row .state", &["Needs you"]);
}

#[test]
fn an_append_moves_the_car_and_each_state_shows() {
    let lab = Lab::default();
    lab.folder(".claude");
    let sampler = lab.serve();
    let mut browser = Browser::on(&lab, &sampler);
    wait_for_pose(&mut browser, "sleeping");
    assert!(
        browser
            .texts(".folders code")
            .contains(&lab.path(".claude").display().to_string())
    );
    assert_eq!(browser.run("location.hash"), "");
    browser.assert_accessible();

    let mut claude = lab.claude("app");
    let shows = |browser: &mut Browser, label: &str, pose: &str| {
        browser.wait_for_texts(".row .state", &[label]);
        wait_for_pose(browser, pose);
    };
    shows(&mut browser, "Idle", "idle");
    let api = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    claude
        .process
        .tell(&format!("connect {}", api.local_addr().unwrap()));
    claude.begin_turn();
    shows(&mut browser, "Churning", "thinking");
    claude.log.call("Grep", "x", 40_000);
    shows(&mut browser, "Searching", "working");
    wait_to_see(20, || browser.run(NOSE_PERCENT));
    claude.log.result();
    claude.log.call("Read", "x", 150_000);
    wait_to_see(75, || browser.run(NOSE_PERCENT));

    claude.log.result();
    claude.ask_to_run("make deploy");
    shows(&mut browser, "Needs you", "needs you");
    browser.wait_for_texts("#announcer", &["app needs you. Allow Bash: make deploy. "]);
    wait_to_see(
        "(1) app needs you. Allow Bash: make deploy · Pitlane",
        || browser.run("document.title"),
    );
    browser.wait_for("document.querySelector('#favicon').href.includes('ffb224')");

    claude.end_turn(20_000);
    shows(&mut browser, "Done", "turn finished");
    browser.click(".bubble button", "Dismiss");
    browser.wait_for_texts(".row.in-pits .state", &["Idle"]);
    browser.wait_for(IS_AT_REST);

    claude.begin_turn();
    claude.log.fail();
    claude.set_status("idle");
    shows(&mut browser, "Rate limited", "error");
    lab.configure("monitor: {stall_after: 1s}");
    claude.begin_turn();
    if cfg!(target_os = "linux") {
        shows(&mut browser, "Stalled", "thinking");
    }
    claude.process.signal(Signal::KILL);
    shows(&mut browser, "Crashed", "sleeping");
    lab.claude("other").leave();
    browser.press("D");
    browser.wait_for_texts(".gate h2", &["The grid is empty"]);
}

#[test]
fn the_keyboard_reaches_the_details_the_filter_and_the_switches() {
    let lab = Lab::default();
    let first = lab.claude("alpha");
    let second = lab.claude("it's <img src=x onerror=alert(1)> שלום 🏁");
    first.end_turn(10_000);
    second.begin_turn();
    second.log.call("Grep", "x", 50_000);
    second.log.result();
    second.ask_to_run("ls");
    let sampler = lab.serve();
    let mut browser = Browser::on(&lab, &sampler);
    browser.wait_for_texts(
        ".name, .subject",
        &["a secret prompt", "a secret prompt", "alpha"],
    );
    browser.wait_for_texts(
        ".row:not(.in-pits) .particulars",
        &["\u{2068}it's <img src=x onerror=alert(1)> שלום 🏁\u{2069} · main"],
    );

    browser.press("j");
    browser.wait_for("document.activeElement.textContent.includes('Needs you')");
    browser.press("Enter");
    browser.wait_for("document.querySelector('#resume') != null");
    let panel = browser.texts(".details").concat();
    for fact in [
        "Allow Bash: ls",
        "registry",
        "180k to go",
        "Grep",
        &second.pid.to_string(),
        "claude-sonnet-4-5",
    ] {
        assert!(panel.contains(fact), "{fact} in {panel}");
    }
    let resume = browser
        .texts("#resume")
        .concat()
        .replace("claude --resume", "pwd; echo");
    assert_eq!(
        lab.run(lab.command("sh").args(["-c", &resume])).succeeded(),
        format!("{}\n{}\n", second.log.cwd.display(), second.log.id)
    );
    browser.assert_accessible();
    browser.prefer(&[("prefers-color-scheme", "light")]);
    browser.assert_accessible();
    browser.press("m");
    sampler.wait_for_session("the mute", |session| session.is_muted);
    browser.press("g");
    browser.wait_for("document.querySelector('.toast').textContent.startsWith('Cannot go to')");
    browser.expect_errors_with("409");
    browser.press("Escape");
    browser.wait_for(
        "!document.querySelector('.details') && document.activeElement.matches('.tower')",
    );

    browser.press("/");
    browser.wait_for("document.activeElement.id == 'filter-text'");
    for letter in ["a", "l", "p"] {
        browser.press(letter);
    }
    browser.wait_for_texts(".name", &["alpha"]);
    assert_eq!(
        browser.texts(".subject").len(),
        1,
        "whoever needs the user stays in sight"
    );
    browser.press("Escape");
    browser.press("?");
    browser.wait_for_texts("dialog[open] h2", &["Keys"]);
    browser.press("Escape");
    browser.wait_for("!document.querySelector('dialog kbd')");

    browser.press("a");
    browser.click("dialog label", "Ring the terminal's bell");
    browser.click("dialog button", "1 hour");
    sampler.wait_for_board("the switches", |board| {
        board.alerts.off == [Switch::Beep] && board.alerts.snoozed_until.is_some()
    });
    browser.assert_accessible();
    drop((browser, sampler));
    assert_eq!(
        lab.serve().board().alerts.off,
        [Switch::Beep],
        "a choice outlasts a restart"
    );
}

#[test]
fn sound_is_off_until_asked_for_and_is_remembered() {
    let lab = Lab::default();
    let claude = lab.claude("app");
    let sampler = lab.serve();
    let mut browser = Browser::on(&lab, &sampler);
    browser.run(
        "window.notes = 0; { const start = OscillatorNode.prototype.start; \
         OscillatorNode.prototype.start = function (at) { notes++; start.call(this, at) } }",
    );
    claude.ask_to_run("ls");
    browser.wait_for_texts(".row .state", &["Needs you"]);
    assert_eq!(browser.run("notes"), 0);
    claude.set_status("busy");
    browser.wait_for_texts(".row .state", &["Running"]);
    browser.press("s");
    browser.wait_for("notes == 3");
    claude.set_status("waiting");
    browser.wait_for("notes == 5");
    browser.call("Page.reload", json!({}));
    browser.wait_for(
        "window.notes === undefined \
         && document.querySelector('nav')?.textContent.includes('Sound on')",
    );
}

#[test]
fn with_no_desktop_the_browser_notifies() {
    let lab = Lab::default();
    let sampler = lab.serve();
    let mut browser = Browser::on(&lab, &sampler);
    browser.run(
        "window.shown = []; window.Notification = class { static permission = 'granted'; \
         static async requestPermission() {} constructor(title) { shown.push(title) } }",
    );
    browser.press("a");
    browser.click("dialog label", "Notify from this browser");
    browser.wait_for("localStorage['pitlane.notify'] == 'on'");
    browser.click("dialog button", "Send a test");
    wait_to_see(json!(["Pitlane"]), || browser.run("shown"));
}

#[test]
fn a_page_without_the_token_says_how_to_get_in_and_a_restart_is_rejoined() {
    let lab = Lab::default();
    let claude = lab.claude("app");
    let sampler = lab.serve();
    let mut browser = Browser::start(&lab);
    browser.visit(&format!("http://{}/", sampler.address));
    browser.wait_for_texts(
        ".gate code",
        &["pitlane open", "pitlane token", "pitlane pair"],
    );
    browser.assert_accessible();
    browser.type_into(".gate input", &format!(" {} ", sampler.token));
    browser.press("Enter");
    browser.wait_for_texts(".row .state", &["Idle"]);

    let port = sampler.port().to_owned();
    drop(sampler);
    browser.wait_for_texts(".link, .bubble strong", &["Disconnected", "Disconnected"]);
    claude.ask_to_run("ls");
    // As if the sampler had been upgraded meanwhile.
    browser.run(
        "window.isOldPage = true; document.querySelector('meta[name=build]').content = 'older'",
    );
    let _sampler = lab.serve_on(&port);
    browser.wait_for("window.isOldPage === undefined");
    browser.wait_for_texts(".link, .row .state", &["Live", "Needs you"]);
    // The reload may cut a request short.
    browser.expect_errors_with("net::ERR_");
}

#[test]
fn five_hundred_sessions_fit_a_phone_and_a_4k_screen_and_only_those_in_view_are_built() {
    let lab = Lab::default();
    let demo =
        lab.launch(&mut lab.pitlane(&["demo", "--port", "0", "--no-open", "--extra", "492"]));
    let mut browser = Browser::on(&lab, &demo);
    browser.prefer(&[("prefers-reduced-motion", "reduce")]);
    // The page can connect before the demo has its sessions, and an empty board fits any screen.
    browser.wait_for("document.querySelector('.scroller')?.scrollHeight > 10000");
    for (width, height, ratio) in [(3840, 2160, 1.0), (360, 740, 3.0)] {
        browser.resize(width, height, ratio);
        browser.wait_for(
            "(c => Math.abs(c.width - c.clientWidth * devicePixelRatio) < 4 \
             && c.getBoundingClientRect().right <= innerWidth + 1)\
             (document.querySelector('.cars'))",
        );
        browser.wait_for(
            "document.documentElement.scrollWidth <= innerWidth \
             && document.querySelectorAll('.row').length < 60",
        );
    }
    browser.press("End");
    browser.wait_for("document.querySelector('.scroller').scrollTop > 30000");
    demo.wait_for_session("a blocked car", |session| session.state == State::NeedsYou);
    browser.click(".subject", "Partial refunds");
    browser.wait_for("document.querySelector('.scroller').scrollTop < 100");
}

#[test]
fn reduced_motion_stills_the_scene_and_loses_nothing() {
    let lab = Lab::default();
    let claude = lab.claude("app");
    let sampler = lab.serve();
    let mut browser = Browser::on(&lab, &sampler);
    claude.begin_turn();
    claude.log.call("Bash", "make", 100_000);
    browser.wait_for_texts(".row .state", &["Running"]);
    assert_eq!(browser.run(IS_AT_REST), false);
    browser.prefer(&[("prefers-reduced-motion", "reduce")]);
    browser.wait_for(IS_AT_REST);
    assert_eq!(browser.run(NOSE_PERCENT), 50);
    let picture =
        |browser: &mut Browser| browser.run("document.querySelector('.cars').toDataURL()");
    let working = picture(&mut browser);
    claude.set_status("waiting");
    wait_for("another picture", || picture(&mut browser) != working);

    browser.visit(&format!("http://{}/?view=mascot", sampler.address));
    browser.resize(240, 260, 2.0);
    browser.wait_for(
        "!document.querySelector('.board') \
         && document.querySelector('.place')?.textContent.startsWith('app #1 · waiting')",
    );
    browser.assert_accessible();
}
