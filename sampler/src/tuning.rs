//! Process-wide settings for a program that runs all day.

pub fn apply() {
    #[cfg(unix)]
    raise_file_limit();
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    keep_the_heap_small();
}

/// Each watched process and each client takes a descriptor, and the usual soft limit is 256 or 1024.
#[cfg(unix)]
fn raise_file_limit() {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
    const WANTED: u64 = 10_240;
    let limit = getrlimit(Resource::Nofile);
    if limit.current.is_some_and(|current| current < WANTED) {
        // Without it, exits past the limit are polled for.
        let _ = setrlimit(Resource::Nofile, Rlimit { current: Some(limit.maximum.map_or(WANTED, |most| most.min(WANTED))), ..limit });
    }
}

/// By default glibc gives each thread a heap of its own, and after one huge line keeps large blocks for good.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[expect(unsafe_code, reason = "mallopt is a C interface")]
fn keep_the_heap_small() {
    // SAFETY: these calls take plain numbers, and come before any other thread starts.
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, 1);
        libc::mallopt(libc::M_MMAP_THRESHOLD, 128 << 10);
    }
}
