//! Repositories, branches and changes, with real git.

use pitlane_shared::{Changes, Session, State};
use pitlane_tests::claude::Claude;
use pitlane_tests::lab::Lab;
use pitlane_tests::process::Signal;
use pitlane_tests::sampler::Sampler;
use pitlane_tests::wait_to_see;

fn shell(lab: &Lab, folder: &str, script: &str) -> String {
    lab.run(
        lab.command("sh")
            .args(["-ec", script])
            .current_dir(lab.folder(folder)),
    )
    .succeeded()
}

fn lab_with_shop() -> Lab {
    let lab = Lab::default();
    lab.write(
        ".gitconfig",
        "[user]\nname = Test\nemail = test@example.com\n[init]\ndefaultBranch = trunk\n",
    );
    shell(
        &lab,
        "shop",
        "git init -q; seq 10 > old; echo built > .gitignore; git add .; git commit -qm First",
    );
    lab
}

fn session(sampler: &Sampler, claude: &Claude) -> Session {
    sampler.wait_for_pid(claude.pid)
}

fn turn(sampler: &Sampler, claude: &Claude, work: impl FnOnce()) {
    claude.begin_turn();
    sampler.wait_for_state(claude.pid, State::Thinking);
    work();
    claude.end_turn(1000);
}

fn changes(added: u64, removed: u64, commits: u32) -> Option<Changes> {
    Some(Changes {
        added,
        removed,
        commits,
    })
}

#[test]
fn worktrees_share_a_name_and_each_has_its_own_branch_lines_and_commits() {
    let lab = lab_with_shop();
    shell(
        &lab,
        "shop",
        "git worktree add -q -b fix/refunds ../refunds",
    );
    let main = lab.claude("shop/src");
    let worktree = lab.claude("refunds");
    let sampler = lab.serve();
    for (claude, branch) in [(&main, "trunk"), (&worktree, "fix/refunds")] {
        wait_to_see(changes(0, 0, 0), || session(&sampler, claude).changes);
        let shown = session(&sampler, claude);
        assert_eq!(shown.project(), "shop");
        assert_eq!(shown.branch.as_deref(), Some(branch));
    }

    turn(&sampler, &worktree, || {
        let commit = "seq 4 > kept; git add kept; git commit -qm Second";
        let leave = "git mv kept moved; seq 3 12 > old; printf 'a\\nb' > 'new ü'; \
             seq 99 > built; printf '\\0\\n' > binary";
        shell(&lab, "refunds", &format!("{commit}; {leave}"));
    });
    wait_to_see(changes(4, 2, 1), || session(&sampler, &worktree).changes);
    assert_eq!(session(&sampler, &main).changes, changes(0, 0, 0));
    let files = sampler.detail(&session(&sampler, &worktree).id).files;
    let paths: Vec<&str> = files.iter().map(|file| file.path.as_str()).collect();
    assert_eq!(paths, ["old", "new ü", "moved", "binary"]);

    shell(&lab, "shop", "git switch -qc other");
    wait_to_see(Some("other".to_owned()), || session(&sampler, &main).branch);
    let commit = shell(
        &lab,
        "shop",
        "git switch -q --detach; git rev-parse --short=7 HEAD",
    );
    wait_to_see(Some(commit.trim().to_owned()), || {
        session(&sampler, &main).branch
    });

    sampler.mute(&session(&sampler, &main).id);
    drop(sampler);
    let sampler = lab.serve();
    wait_to_see(changes(4, 2, 1), || session(&sampler, &worktree).changes);
}

#[test]
fn nothing_that_a_repository_names_is_run_and_nothing_in_it_is_written() {
    let lab = lab_with_shop();
    lab.script("trap", "touch \"$HOME/sprung\"; cat");
    let trap = lab.path("bin/trap").display().to_string();
    let settings = [
        "core.fsmonitor",
        "core.pager",
        "diff.external",
        "diff.x.textconv",
        "diff.x.command",
        "filter.x.clean",
        "filter.y.z.process",
    ];
    let configure: String = settings
        .map(|key| format!("git config {key} {trap};"))
        .concat();
    let script = format!(
        "seq 3 > other; git add other; git commit -qm Second
         {configure} git config filter.x.required true
         cp {trap} .git/hooks/post-index-change
         printf 'old filter=x diff=x\\nother filter=y.z\\n' > .gitattributes
         seq 11 > old; touch -d tomorrow other || touch other"
    );
    shell(&lab, "shop", &script);
    let fingerprint = || {
        shell(
            &lab,
            "shop",
            "find .git -newer .gitattributes; cksum .git/index",
        )
    };
    let before = fingerprint();
    let claude = lab.claude("shop");
    let sampler = lab.serve();
    wait_to_see(changes(3, 0, 0), || session(&sampler, &claude).changes);
    assert!(!lab.path("sprung").exists());
    assert_eq!(fingerprint(), before);

    shell(
        &lab,
        "shop",
        "git diff > /dev/null 2>&1 < /dev/null -- old || true",
    );
    assert!(lab.path("sprung").exists(), "a plain git springs the traps");
}

#[test]
fn a_git_that_hangs_holds_up_no_other_repository_and_is_given_up() {
    let lab = lab_with_shop();
    shell(&lab, "fresh", "git init -q; seq 5 > first");
    lab.script(
        "git",
        "case \"$2\" in */shop) exec sleep 20;; esac; PATH=${PATH#*:} exec git \"$@\"",
    );
    let slow = lab.claude("shop");
    let fresh = lab.claude("fresh");
    let sampler = lab.serve();
    wait_to_see(changes(5, 0, 0), || session(&sampler, &fresh).changes);
    let shown = session(&sampler, &slow);
    wait_to_see(Some("git took more than 5 s".to_owned()), || {
        sampler.detail(&shown.id).changes_problem
    });
    let shown = session(&sampler, &slow);
    assert_eq!(shown.branch.as_deref(), Some("trunk"));
    assert_eq!(shown.changes, None);
}

#[test]
fn two_that_edit_one_checkout_are_told_of_each_other_and_a_reader_is_not() {
    let lab = lab_with_shop();
    let [first, second, reader] = ["shop", "shop/src", "shop"].map(|folder| lab.claude(folder));
    let sampler = lab.serve();
    for (claude, tool) in [(&reader, "Read"), (&first, "Edit"), (&second, "Write")] {
        turn(&sampler, claude, || {
            claude.log.call(tool, "old", 1000);
            claude.log.result();
        });
    }
    let beside = |claude| session(&sampler, claude).shares_checkout_with;
    wait_to_see([session(&sampler, &second).id], || beside(&first));
    assert_eq!(beside(&second), [session(&sampler, &first).id]);
    assert!(beside(&reader).is_empty());

    turn(&sampler, &first, || {
        shell(&lab, "shop", "seq 12 > old");
    });
    wait_to_see(changes(2, 0, 0), || session(&sampler, &reader).changes);
    let pid = first.pid;
    second.process.signal(Signal::KILL);
    sampler.wait_for_session("the remark to go", |session| {
        session.pid == Some(pid) && session.shares_checkout_with.is_empty()
    });
}
