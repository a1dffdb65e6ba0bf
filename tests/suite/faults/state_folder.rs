//! The state folder is deleted, or its disk is full.

use pitlane_shared::State;
use pitlane_tests::lab::{Lab, STATE_FOLDER, built};
use pitlane_tests::sampler::Sampler;
use pitlane_tests::{wait_for, wait_until};

use super::assert_commands_and_hooks_find;

#[test]
fn commands_and_hooks_find_the_sampler_again_after_its_state_folder_is_deleted() {
    let lab = Lab::default();
    let claude = lab.claude("app");
    let sampler = lab.serve();
    let id = sampler.wait_for_state(claude.pid, State::Idle).id;
    sampler.mute(&id);

    // It fails if the sampler writes a file meanwhile.
    wait_until("the deletion", || {
        std::fs::remove_dir_all(lab.path(STATE_FOLDER))
    });
    assert_commands_and_hooks_find(&sampler, &lab);
    assert_eq!(lab.token(), sampler.token);
    let second = lab.cli(&["serve", "--port", "0"]).failed();
    assert!(second.contains("running already"), "{second}");
    sampler.wait_for_no_problem();

    wait_for("the board to be saved again", || {
        lab.path(STATE_FOLDER).join("board.json").exists()
    });
    drop(sampler);
    let restored = lab.serve().wait_for_state(claude.pid, State::Idle);
    assert_eq!(restored.id, id);
    assert!(restored.is_muted);
}

#[cfg(target_os = "linux")]
#[test]
fn commands_and_hooks_find_a_sampler_that_started_on_a_full_disk_once_there_is_room() {
    use rustix::process::{Pid, Resource, getrlimit, prlimit};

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
        let announcement = lab.path(STATE_FOLDER).join("sampler.json");
        assert!(!announcement.exists());
        if has_run_before {
            sampler.token = lab.token();
            sampler.wait_for_problem("cannot find this sampler");
        }

        let pid = Pid::from_child(&sampler.process.0);
        prlimit(Some(pid), Resource::Fsize, getrlimit(Resource::Fsize)).unwrap();
        wait_for("the announcement", || announcement.exists());
        sampler.token = lab.token();
        assert_commands_and_hooks_find(&sampler, &lab);
        sampler.wait_for_no_problem();
    }
}
