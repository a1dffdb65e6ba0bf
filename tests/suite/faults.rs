//! The board goes on when a folder hangs, the disk fails, posts stall or privacy comes on.

use std::fs::File;
use std::io::{ErrorKind, Read, Write};
use std::net::TcpStream;

use pitlane_shared::State;
#[cfg(unix)]
use pitlane_tests::browser::Browser;
use pitlane_tests::claude::Claude;
use pitlane_tests::lab::Lab;
use pitlane_tests::sampler::Sampler;
use pitlane_tests::{PATIENCE, wait_for, wait_until};
use serde_json::json;

const STATE: &str = ".local/state/pitlane";
const MIB: usize = 1 << 20;

/// Only a hook tells of this session, so `status` can know of it only from the sampler.
fn assert_commands_and_hooks_find(sampler: &Sampler, lab: &Lab) {
    let worker = lab.agent("worker", "heard-of");
    let payload = json!({"event": "PreToolUse", "pid": worker.pid(), "tool": "Compile"});
    let payload = lab.write("payload", payload.to_string());
    // A hook gives up at once on a busy machine, and says nothing of it.
    wait_for("the hook to arrive", || {
        let input = File::open(&payload).unwrap();
        lab.run(lab.pitlane(&["hook"]).stdin(input)).succeeded();
        let sessions = sampler.board().sessions;
        sessions.iter().any(|session| session.name == "heard-of")
    });
    let status = lab.cli(&["status"]).succeeded();
    assert!(status.contains("heard-of"), "{status}");
}

/// Windows lets no one delete a folder with open files in it.
#[cfg(unix)]
#[test]
fn commands_and_hooks_find_the_sampler_again_after_its_state_folder_is_deleted() {
    let lab = Lab::default();
    let claude = lab.claude("app");
    let sampler = lab.serve();
    let id = sampler.wait_for_state(claude.pid, State::Idle).id;
    sampler.command(json!({"type": "mute", "id": id, "muted": true}));

    // It fails if the sampler writes a file meanwhile.
    wait_until("the deletion", || std::fs::remove_dir_all(lab.path(STATE)));
    assert_commands_and_hooks_find(&sampler, &lab);
    assert_eq!(lab.token(), sampler.token);
    let second = lab.cli(&["serve", "--port", "0"]).failed();
    assert!(second.contains("running already"), "{second}");
    sampler.wait_for_board("no problem", |board| board.health.problems.is_empty());

    wait_for("the board to be saved again", || {
        lab.path(STATE).join("board.json").exists()
    });
    drop(sampler);
    let restored = lab.serve().wait_for_state(claude.pid, State::Idle);
    assert_eq!(restored.id, id);
    assert!(restored.is_muted);
}

/// A post that has sent all of its body but the last byte.
struct StalledPost(TcpStream);

impl StalledPost {
    fn start(sampler: &Sampler, padding: usize) -> Self {
        let body = r#"{"event": "Stop", "session_id": "slow""#.to_owned() + &" ".repeat(padding);
        let head = format!(
            "POST /api/hooks/event HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {}\r\n\
             Expect: 100-continue\r\nContent-Length: {}\r\n\r\n",
            sampler.token,
            body.len() + 1
        );
        let mut post = Self(TcpStream::connect(&sampler.address).unwrap());
        post.0.set_read_timeout(Some(PATIENCE)).unwrap();
        post.0.set_write_timeout(Some(PATIENCE)).unwrap();
        post.0.write_all(head.as_bytes()).unwrap();
        // The server says this when it begins to read the body.
        post.expect("HTTP/1.1 100 Continue\r\n\r\n");
        post.0.write_all(body.as_bytes()).unwrap();
        post
    }

    #[track_caller]
    fn expect(&mut self, expected: &str) {
        let mut answer = vec![0; expected.len()];
        self.0.read_exact(&mut answer).unwrap();
        assert_eq!(String::from_utf8_lossy(&answer), expected);
    }

    /// The server has neither answered it nor given up on it.
    fn is_still_awaited(&self) -> bool {
        self.0.set_nonblocking(true).unwrap();
        let peeked = self.0.peek(&mut [0]);
        self.0.set_nonblocking(false).unwrap();
        peeked.is_err_and(|error| error.kind() == ErrorKind::WouldBlock)
    }

    fn finish(mut self) {
        self.0.write_all(b"}").unwrap();
        self.expect("HTTP/1.1 200");
    }
}

/// While posts of these sizes stall, a hook with `hook_bytes` of output and a command are served.
fn check_served_beside(stalled_sizes: &[usize], hook_bytes: usize) {
    let lab = Lab::default();
    let sampler = lab.serve();
    let worker = lab.agent("worker", "app");
    let stalled: Vec<_> = stalled_sizes
        .iter()
        .map(|&size| StalledPost::start(&sampler, size))
        .collect();

    let output = "x".repeat(hook_bytes);
    sampler.hook(json!({"event": "Notification", "pid": worker.pid(), "output": output}));
    let id = sampler.wait_for_state(worker.pid(), State::NeedsYou).id;
    sampler.command(json!({"type": "mute", "id": id, "muted": true}));
    sampler.wait_for_session("the mute", |session| session.is_muted);
    assert_commands_and_hooks_find(&sampler, &lab);

    assert!(stalled.iter().all(StalledPost::is_still_awaited));
    stalled.into_iter().next().unwrap().finish();
}

#[test]
fn many_small_posts_that_stall_hold_up_no_other() {
    check_served_beside(&[10; 40], MIB);
}

#[test]
fn large_posts_that_stall_hold_up_no_other() {
    check_served_beside(&[4 * MIB; 6], MIB);
}

#[test]
fn posts_that_stall_with_all_the_memory_for_bodies_hold_up_no_small_one() {
    check_served_beside(&[17 * MIB; 4], 100);
}

/// A titled session whose alert shows a command.
fn ask_with_private_words(lab: &Lab, sampler: &Sampler) -> Claude {
    let claude = lab.claude("app");
    claude.begin_turn();
    claude
        .log
        .write(json!({"type": "ai-title", "aiTitle": "A secret title"}));
    // The history keeps a session from its first reply.
    claude.log.call("Read", "notes.md", 1000);
    claude.log.result();
    sampler.wait_for_session("the title", |session| session.title.is_some());
    claude.ask_to_run("a secret command");
    sampler.wait_for_board("the alert", |board| {
        let notice = board.notice.as_ref();
        notice.is_some_and(|notice| notice.body.contains("a secret command"))
    });
    claude
}

#[test]
fn privacy_takes_the_command_out_of_an_alert_that_has_been_given() {
    let lab = Lab::default();
    let sampler = lab.serve();
    let claude = ask_with_private_words(&lab, &sampler);

    lab.configure("privacy: true");
    let board = sampler.wait_for_board("privacy", |board| board.privacy);
    assert_eq!(board.notice.unwrap().title, "app needs you");
    let asking = sampler.wait_for_state(claude.pid, State::NeedsYou);
    assert_eq!(asking.requests.len(), 1);
    let details = format!("/api/sessions/{}", asking.id);
    for path in ["/api/state", &details, "/api/history"] {
        let answer = sampler.get(path);
        assert_eq!(answer.status, 200, "{path}");
        let shown = answer.text();
        assert!(!shown.contains("secret"), "{path}: {shown}");
        assert!(
            !shown.contains(lab.home.to_str().unwrap()),
            "{path}: {shown}"
        );
    }
}

#[cfg(unix)]
#[test]
fn the_page_says_that_privacy_is_on_and_its_list_and_open_history_obey() {
    let lab = Lab::default();
    let sampler = lab.serve();
    let _claude = ask_with_private_words(&lab, &sampler);
    wait_for("the title to be in the history", || {
        let history = sampler.get("/api/history").text();
        history.contains("A secret title")
    });
    let mut browser = Browser::on(&lab, &sampler);
    browser.wait_for("document.querySelector('.said')?.textContent.includes('a secret command')");
    browser.press("h");
    browser.wait_for("document.querySelector('.history').innerHTML.includes('A secret title')");
    assert_eq!(browser.texts(".privacy"), [""]);

    lab.configure("privacy: true");
    browser.wait_for("document.querySelector('.privacy').textContent.startsWith('Privacy is on')");
    browser.wait_for_texts(".timeline bdi", &["app"]);
    assert!(browser.texts("footer .notice")[0].contains("app needs you"));
    let page = browser.run("document.documentElement.outerHTML");
    let page = page.as_str().unwrap();
    assert!(!page.contains("secret"), "{page}");
    assert!(!page.contains(lab.home.to_str().unwrap()), "{page}");
}

#[cfg(target_os = "linux")]
mod linux {
    use std::process::Stdio;

    use pitlane_tests::lab::built;
    use pitlane_tests::process::Running;
    use pitlane_tests::wait_to_see;
    use rustix::process::{Pid, Resource, getrlimit, prlimit};

    use super::*;
    use crate::desktops::{notifications_shown, start_x11};

    /// Until the result is dropped, opening the file blocks as on a mount that never answers.
    /// A write lease does that with no privilege, for up to 45 seconds by default.
    fn hang(lab: &Lab, file: &str) -> Running {
        // 1024 is F_SETLEASE and 1 is F_WRLCK. SIGIO asks the holder to give way.
        const HOLD_A_LEASE: &str = r#"
            $SIG{IO} = "IGNORE";
            open(my $file, "+<", $ARGV[0]) or die $!;
            select(undef, undef, undef, 0.01) until fcntl($file, 1024, 1);
            open(my $sign, ">", "leased") or die $!;
            <STDIN>;
        "#;
        let holder = Running::start(
            lab.command("perl")
                .args(["-e", HOLD_A_LEASE])
                .arg(lab.write(file, "{}"))
                .stdin(Stdio::piped()),
        );
        wait_for("the lease", || lab.path("leased").exists());
        holder
    }

    #[test]
    fn a_project_that_never_answers_is_a_problem_and_holds_up_no_other() {
        const COMPLAINT: &str = "far-away does not answer";
        let lab = Lab::default();
        let sampler = lab.serve();
        let asking = lab.claude("app");
        asking.begin_turn();
        sampler.wait_for_state(asking.pid, State::Thinking);

        let mount = hang(&lab, "far-away/.claude/settings.json");

        let stuck = lab.claude("far-away");
        stuck.begin_turn();
        stuck.log.call("Grep", "todo", 1000);
        sampler.wait_for_state(stuck.pid, State::Tool);
        asking.ask_to_run("make deploy");
        sampler.wait_for_state(asking.pid, State::NeedsYou);
        // The complaint shows that the folder was stuck all the while.
        sampler.wait_for_board("the complaint", |board| {
            board.health.problems.concat().contains(COMPLAINT)
        });

        let report = File::create(lab.path("report")).unwrap();
        let mut doctor = Running::start(lab.pitlane(&["doctor"]).stdout(report));
        assert_eq!(doctor.exit_code(), Some(1));
        let report = lab.read("report");
        assert!(report.contains(COMPLAINT), "{report}");

        drop(mount);
        sampler.wait_for_board("it to go", |board| board.health.problems.is_empty());
    }

    #[test]
    fn commands_and_hooks_find_a_sampler_that_started_on_a_full_disk_once_there_is_room() {
        // As on a full disk, files can be made but no byte can be written. It takes no privilege.
        const WITH_NO_ROOM: &str = "trap '' XFSZ; ulimit -S -f 0; exec \"$0\" serve --port 0";
        for has_run_before in [false, true] {
            let lab = Lab::default();
            if has_run_before {
                drop(lab.serve());
            }
            let mut serve = lab.command("sh");
            serve.args(["-c", WITH_NO_ROOM]).arg(built("pitlane"));
            // `pitlane token` has room, and would write a token of its own.
            let mut sampler = Sampler::start(&mut serve, String::new);
            let announcement = lab.path(STATE).join("sampler.json");
            assert!(!announcement.exists());
            if has_run_before {
                sampler.token = lab.token();
                sampler.wait_for_board("the complaint", |board| {
                    let problems = board.health.problems.concat();
                    problems.contains("cannot find this sampler")
                });
            }

            let pid = Pid::from_child(&sampler.process.0);
            prlimit(Some(pid), Resource::Fsize, getrlimit(Resource::Fsize)).unwrap();
            wait_for("the announcement", || announcement.exists());
            sampler.token = lab.token();
            assert_commands_and_hooks_find(&sampler, &lab);
            sampler.wait_for_board("no problem", |board| board.health.problems.is_empty());
        }
    }

    #[test]
    fn privacy_rewords_a_notification_that_is_up() {
        let mut lab = Lab::default();
        let _desktop = start_x11(&mut lab);
        let calls = File::create(lab.path("calls")).unwrap();
        let _monitor = Running::start(
            lab.command("dbus-monitor")
                .args(["--session", "member=Notify"])
                .stdout(calls),
        );
        // A connection loses its name as it becomes a monitor.
        wait_for("the monitor", || lab.read("calls").contains("NameLost"));
        let sampler = lab.serve();
        let _claude = ask_with_private_words(&lab, &sampler);
        wait_for("the notification", || {
            lab.read("calls").contains("a secret command")
        });

        lab.configure("privacy: true");
        wait_until("other words", || {
            let calls = lab.read("calls");
            let last = calls.rsplit("member=Notify").next().unwrap();
            // The timeout is a call's last argument.
            let is_whole = last.contains("\n   int32 ");
            if is_whole && !last.contains("secret") {
                Ok(())
            } else {
                Err(calls)
            }
        });
        wait_to_see("1", || notifications_shown(&lab));
        // The daemon tells the words only of notifications that have been closed.
        let dunstctl = |command| lab.run(lab.command("dunstctl").arg(command)).succeeded();
        dunstctl("close-all");
        let shown = dunstctl("history");
        assert!(shown.contains("app needs you"), "{shown}");
        assert!(!shown.contains("secret"), "{shown}");
    }
}
