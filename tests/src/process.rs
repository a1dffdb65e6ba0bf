//! The processes that a test has started.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};

#[cfg(unix)]
pub use rustix::process::Signal;

/// Windows has no signals. It can kill any process, and a sampler can be asked to stop.
#[cfg(windows)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Signal {
    KILL,
    TERM,
}

/// A process that ends with the test.
pub struct Running(pub Child, #[cfg(windows)] job::Job);

impl Running {
    pub fn start(command: &mut Command) -> Self {
        let child = command
            .spawn()
            .unwrap_or_else(|error| panic!("cannot start {:?}: {error}", command.get_program()));
        #[cfg(windows)]
        let job = job::Job::around(&child);
        Self(
            child,
            #[cfg(windows)]
            job,
        )
    }

    pub fn quietly(command: &mut Command) -> Self {
        Self::start(command.stdout(Stdio::null()).stderr(Stdio::null()))
    }

    pub fn pid(&self) -> u32 {
        self.0.id()
    }

    pub fn tell(&mut self, line: &str) {
        writeln!(self.0.stdin.as_mut().unwrap(), "{line}").unwrap();
    }

    pub fn close_input(&mut self) {
        drop(self.0.stdin.take());
    }

    /// Empty if its output ends first. The pipe stays open.
    pub fn first_line(&mut self) -> String {
        let mut line = String::new();
        let mut output = BufReader::new(self.0.stdout.as_mut().unwrap());
        output.read_line(&mut line).unwrap();
        line.trim_end_matches('\n').to_owned()
    }

    /// The pipe closes when the result is dropped.
    pub fn take_lines(&mut self) -> impl Iterator<Item = String> + use<> {
        let output = BufReader::new(self.0.stdout.take().unwrap());
        output.lines().map(Result::unwrap)
    }

    pub fn signal(&self, signal: Signal) {
        send_signal(self.pid(), signal);
    }

    /// Waits for its end. `None` if a signal ended it.
    pub fn exit_code(&mut self) -> Option<i32> {
        crate::wait_until("a process to end", || {
            self.0.try_wait().unwrap().ok_or("it runs")
        })
        .code()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
        #[cfg(windows)]
        self.1.end();
    }
}

/// A process that is killed while it starts another leaves that one suspended for good, with every
/// pipe and socket that it has inherited. Under Wine, starting a process takes long enough for
/// that.
#[cfg(windows)]
#[expect(unsafe_code, reason = "Win32 is a C interface")]
mod job {
    use std::os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle};
    use std::process::Child;

    use windows_sys::Win32::System::JobObjects::{
        AssignProcessToJobObject, CreateJobObjectW, TerminateJobObject,
    };

    /// A process and all that it starts.
    pub struct Job(OwnedHandle);

    impl Job {
        pub fn around(child: &Child) -> Self {
            // SAFETY: null stands for the defaults, and the handle that is returned is ours alone.
            let job = unsafe {
                OwnedHandle::from_raw_handle(CreateJobObjectW(std::ptr::null(), std::ptr::null()))
            };
            // SAFETY: both handles are open.
            unsafe { AssignProcessToJobObject(job.as_raw_handle(), child.as_raw_handle()) };
            Self(job)
        }

        pub fn end(&self) {
            // SAFETY: the handle is open.
            unsafe { TerminateJobObject(self.0.as_raw_handle(), 1) };
        }
    }
}

/// Only for a process that the test has started.
#[cfg(unix)]
pub fn send_signal(pid: u32, signal: Signal) {
    let pid = rustix::process::Pid::from_raw(pid as i32).unwrap();
    let _ = rustix::process::kill_process(pid, signal);
}

#[cfg(windows)]
#[expect(unsafe_code, reason = "Win32 is a C interface")]
pub fn send_signal(pid: u32, signal: Signal) {
    use windows_sys::Win32::Foundation::CloseHandle;
    use windows_sys::Win32::System::Threading::{OpenProcess, PROCESS_TERMINATE, TerminateProcess};

    assert_eq!(signal, Signal::KILL, "use `Sampler::end`");
    // SAFETY: no call takes a pointer, and each fails cleanly on a null handle.
    unsafe {
        let process = OpenProcess(PROCESS_TERMINATE, 0, pid);
        TerminateProcess(process, 1);
        CloseHandle(process);
    }
}

/// A field of `/proc/PID/stat`, numbered as in proc(5).
pub fn stat_field(pid: u32, number: usize) -> Option<String> {
    // The second is the program's name, which may hold spaces and brackets.
    const FIRST_AFTER_NAME: usize = 3;
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    let (_, after_name) = stat.rsplit_once(')')?;
    let field = after_name
        .split_whitespace()
        .nth(number - FIRST_AFTER_NAME)?;
    Some(field.to_owned())
}

/// In ticks since boot. Linux only.
pub fn start_time(pid: u32) -> Option<String> {
    stat_field(pid, 22)
}

fn parent(pid: u32) -> Option<u32> {
    stat_field(pid, 4)?.parse().ok()
}

/// The process and all below it. Linux only.
pub fn family(pid: u32) -> Vec<u32> {
    let pids = fs::read_dir("/proc")
        .unwrap()
        .filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
    let parents: Vec<(u32, u32)> = pids.filter_map(|pid| Some((pid, parent(pid)?))).collect();
    let mut family = vec![pid];
    let mut next = 0;
    while let Some(&member) = family.get(next) {
        let children = parents.iter().filter(|(_, parent)| *parent == member);
        family.extend(children.map(|(child, _)| child));
        next += 1;
    }
    family
}
