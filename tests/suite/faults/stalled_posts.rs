//! Posts whose bodies never end.

use std::io::{ErrorKind, Read, Write};
use std::net::TcpStream;

use pitlane_shared::State;
use pitlane_tests::PATIENCE;
use pitlane_tests::lab::Lab;
use pitlane_tests::sampler::Sampler;
use serde_json::json;

use super::assert_commands_and_hooks_find;

const MIB: usize = 1 << 20;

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
    sampler.mute(&id);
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
