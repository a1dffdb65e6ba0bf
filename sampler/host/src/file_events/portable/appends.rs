//! macOS: FSEvents can hold back the writes to a file until it is closed, and an agent may keep its
//! log open all day. A kqueue on the file itself reports each one.

#![expect(
    unsafe_code,
    reason = "kevent names descriptors that it does not borrow"
)]

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::os::fd::{AsRawFd, OwnedFd, RawFd};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use rustix::event::kqueue::{Event, EventFilter, EventFlags, VnodeEvents, kevent, kqueue};

/// Each takes a descriptor. Further files are polled.
const MAX_FILES: usize = 256;

pub struct Appends {
    queue: OwnedFd,
    /// Closing a file takes it off the queue.
    files: Mutex<HashMap<PathBuf, File>>,
}

impl Appends {
    /// `on_append` is called on a thread of its own, which runs for good.
    pub fn start(on_append: impl Fn(PathBuf) + Send + 'static) -> Option<Arc<Self>> {
        let appends = Arc::new(Self {
            queue: kqueue().ok()?,
            files: Mutex::default(),
        });
        let listener = Arc::clone(&appends);
        std::thread::spawn(move || {
            while let Some(descriptor) = listener.next_written() {
                let files = listener.files();
                let written = files
                    .iter()
                    .find(|(_, file)| file.as_raw_fd() == descriptor);
                if let Some((path, _)) = written {
                    on_append(path.clone());
                }
            }
        });
        Some(appends)
    }

    pub fn follow<'a>(&self, wanted: impl Iterator<Item = &'a Path>) {
        let wanted: HashSet<&Path> = wanted.take(MAX_FILES).collect();
        let mut files = self.files();
        files.retain(|path, file| {
            wanted.contains(path.as_path()) && crate::os::is_file_at(file, path)
        });
        for path in wanted {
            if !files.contains_key(path)
                && let Some(file) = self.add(path)
            {
                files.insert(path.to_owned(), file);
            }
        }
    }

    fn add(&self, path: &Path) -> Option<File> {
        // Opened so, a file keeps no volume from being ejected.
        let flags = libc::O_EVTONLY | libc::O_NONBLOCK;
        let file = File::options()
            .read(true)
            .custom_flags(flags)
            .open(path)
            .ok()?;
        let filter = EventFilter::Vnode {
            vnode: file.as_raw_fd(),
            flags: VnodeEvents::WRITE | VnodeEvents::EXTEND,
        };
        let change = Event::new(
            filter,
            EventFlags::ADD | EventFlags::CLEAR,
            std::ptr::null_mut(),
        );
        let mut no_events: [Event; 0] = [];
        // SAFETY: the descriptor is open, and the system drops its event when it is closed.
        unsafe { kevent(&self.queue, &[change], &mut no_events, Some(Duration::ZERO)) }.ok()?;
        Some(file)
    }

    /// Blocks until a file is written to.
    fn next_written(&self) -> Option<RawFd> {
        let mut events: Vec<Event> = Vec::with_capacity(1);
        let buffer = rustix::buffer::spare_capacity(&mut events);
        // SAFETY: no change is passed, and the descriptor that comes back is only compared.
        match unsafe { kevent(&self.queue, &[], buffer, None) } {
            Err(rustix::io::Errno::INTR) => return self.next_written(),
            outcome => outcome.ok()?,
        };
        match events.first()?.filter() {
            EventFilter::Vnode { vnode, .. } => Some(vnode),
            _ => None,
        }
    }

    fn files(&self) -> MutexGuard<'_, HashMap<PathBuf, File>> {
        self.files.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
