//! Process-wide settings for a program that runs all day.

pub fn apply() {
    #[cfg(unix)]
    raise_file_limit();
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    keep_the_heap_small();
}

/// Each watched process and each client takes a descriptor, and the usual soft limit is 256 or
/// 1024.
#[cfg(unix)]
fn raise_file_limit() {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
    const WANTED: u64 = 10_240;
    let limit = getrlimit(Resource::Nofile);
    if limit.current.is_some_and(|current| current < WANTED) {
        let raised = Rlimit {
            current: Some(limit.maximum.map_or(WANTED, |most| most.min(WANTED))),
            ..limit
        };
        // If this fails, exits past the limit are polled for.
        let _ = setrlimit(Resource::Nofile, raised);
    }
}

/// By default glibc keeps large blocks for good after one huge line, and lets small ones fragment
/// the heap.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[expect(unsafe_code, reason = "mallopt is a C interface")]
fn keep_the_heap_small() {
    // SAFETY: these calls take plain numbers, and come before any other thread starts.
    unsafe {
        libc::mallopt(libc::M_MXFAST, 0);
        libc::mallopt(libc::M_MMAP_THRESHOLD, 128 << 10);
    }
}

/// Returns freed memory to the OS, after work that took much or when all has gone quiet.
pub fn give_memory_back() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    #[expect(unsafe_code, reason = "malloc_trim is a C interface")]
    // SAFETY: it takes a plain number, and any thread may call it.
    unsafe {
        libc::malloc_trim(0);
    }
}

/// For work that the agents must never wait for.
#[cfg_attr(
    not(target_os = "linux"),
    expect(unsafe_code, reason = "a thread's priority is a C interface")
)]
pub fn lower_thread_priority() {
    // On Linux the caller is the thread, and not the whole process.
    #[cfg(target_os = "linux")]
    let _ = rustix::process::setpriority_process(None, 19);
    #[cfg(target_os = "macos")]
    // SAFETY: it takes plain numbers.
    unsafe {
        libc::pthread_set_qos_class_self_np(libc::qos_class_t::QOS_CLASS_UTILITY, 0);
    }
    #[cfg(windows)]
    // SAFETY: the handle of the current thread is always valid.
    unsafe {
        use windows_sys::Win32::System::Threading::{
            GetCurrentThread, SetThreadPriority, THREAD_PRIORITY_LOWEST,
        };
        SetThreadPriority(GetCurrentThread(), THREAD_PRIORITY_LOWEST);
    }
}
