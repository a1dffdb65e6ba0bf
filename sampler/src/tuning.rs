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
        let _ = setrlimit(
            Resource::Nofile,
            Rlimit {
                current: Some(limit.maximum.map_or(WANTED, |most| most.min(WANTED))),
                ..limit
            },
        );
    }
}

/// By default glibc keeps large blocks for good after one huge line, and lets small ones fragment the heap.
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
    #[expect(
        unsafe_code,
        reason = "malloc_trim and dl_iterate_phdr are C interfaces"
    )]
    // SAFETY: both are safe to call from any thread, and the callback uses no data of its own.
    unsafe {
        libc::malloc_trim(0);
        libc::dl_iterate_phdr(Some(release_code), std::ptr::null_mut());
    }
}

/// Most of the program runs only at the start or for an import. What is still needed is mapped again on use.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[expect(unsafe_code, reason = "madvise is a C interface")]
unsafe extern "C" fn release_code(
    object: *mut libc::dl_phdr_info,
    _: usize,
    _: *mut libc::c_void,
) -> libc::c_int {
    const STOP: libc::c_int = 1;
    let page = rustix::param::page_size();
    // SAFETY: the loader passes a valid description. Only whole pages of segments that cannot be written
    // are released, so they come back from the file as they were.
    unsafe {
        let segments = std::slice::from_raw_parts((*object).dlpi_phdr, (*object).dlpi_phnum.into());
        for segment in segments
            .iter()
            .filter(|segment| segment.p_type == libc::PT_LOAD && segment.p_flags & libc::PF_W == 0)
        {
            let start = ((*object).dlpi_addr + segment.p_vaddr) as usize;
            let (first, end) = (
                start.next_multiple_of(page),
                (start + segment.p_filesz as usize) / page * page,
            );
            libc::madvise(
                first as *mut libc::c_void,
                end.saturating_sub(first),
                libc::MADV_DONTNEED,
            );
        }
    }
    // The first object is the program itself.
    STOP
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

/// Call it before any use of TLS.
#[expect(
    deprecated,
    reason = "ring lacks post-quantum key exchange, but is small and needs only a C compiler"
)]
pub fn choose_tls_provider() {
    // It fails only if that has been done.
    let _ = rustls::crypto::ring::default_provider().install_default();
}
