//! What only macOS's own `libproc` tells.

#![expect(unsafe_code, reason = "libproc is a C interface")]

use std::mem::MaybeUninit;
use std::path::PathBuf;

use libc::c_int;
use pitlane_core::process::{ProcessEntry, ProcessId};

/// Descriptors past so many are not looked at.
const MAX_DESCRIPTORS: usize = 4096;
/// From `sys/proc_info.h`, as is the next. The `libc` crate has neither.
const PROC_PIDFDVNODEINFO: c_int = 1;

/// `vnode_fdinfo`
#[repr(C)]
struct OpenFile {
    /// `proc_fileinfo`
    _how_it_is_open: [u64; 3],
    node: libc::vnode_info,
}

/// The controlling terminal.
pub fn tty(pid: u32) -> Option<PathBuf> {
    const NO_DEVICE: u32 = u32::MAX;
    const MINOR_BITS: u32 = 0xff_ffff;

    let pid = c_int::try_from(pid).ok()?;
    // SAFETY: the record is plain numbers, and the call writes no more than `size` bytes.
    let record: libc::proc_bsdinfo = unsafe {
        read(|buffer, size| libc::proc_pidinfo(pid, libc::PROC_PIDTBSDINFO, 0, buffer, size))
    }?;
    let minor = record.e_tdev & MINOR_BITS;
    (record.e_tdev != NO_DEVICE).then(|| format!("/dev/ttys{minor:03}").into())
}

/// Terminals start shells through `login`, which is root's. Only its short record may be read, and
/// that has no start.
pub fn entry_of_another_user(pid: u32) -> Option<ProcessEntry> {
    let raw_pid = c_int::try_from(pid).ok()?;
    // SAFETY: the record is plain numbers, and the call writes no more than `size` bytes.
    let record: libc::proc_bsdshortinfo = unsafe {
        read(|buffer, size| {
            libc::proc_pidinfo(raw_pid, libc::PROC_PIDT_SHORTBSDINFO, 0, buffer, size)
        })
    }?;
    let name = record.pbsi_comm.map(|letter| letter as u8);
    let name = name.split(|&letter| letter == 0).next()?;
    (record.pbsi_status != libc::SZOMB).then(|| ProcessEntry {
        id: ProcessId { pid, start: 0 },
        name: String::from_utf8_lossy(name).into_owned(),
        parent: Some(record.pbsi_ppid).filter(|&parent| parent != 0),
        started_at: 0,
    })
}

/// The inodes of the files that a process has open.
pub fn open_files(pid: u32) -> Option<Vec<u64>> {
    let pid = c_int::try_from(pid).ok()?;
    let unused = libc::proc_fdinfo {
        proc_fd: 0,
        proc_fdtype: 0,
    };
    let mut descriptors = vec![unused; MAX_DESCRIPTORS];
    let size = c_int::try_from(size_of_val(descriptors.as_slice())).ok()?;
    let list = descriptors.as_mut_ptr().cast();
    // SAFETY: the buffer has the size that is passed.
    let written = unsafe { libc::proc_pidinfo(pid, libc::PROC_PIDLISTFDS, 0, list, size) };
    descriptors.truncate(usize::try_from(written).ok()? / size_of::<libc::proc_fdinfo>());
    descriptors.retain(|descriptor| descriptor.proc_fdtype == libc::PROX_FDTYPE_VNODE as u32);
    let inode_of = |descriptor: &libc::proc_fdinfo| {
        let number = descriptor.proc_fd;
        // SAFETY: the record is plain numbers, and the call writes no more than `size` bytes.
        let file: OpenFile = unsafe {
            read(|buffer, size| {
                libc::proc_pidfdinfo(pid, number, PROC_PIDFDVNODEINFO, buffer, size)
            })
        }?;
        Some(file.node.vi_stat.vst_ino)
    };
    Some(descriptors.iter().filter_map(inode_of).collect())
}

/// Has `fill` write one record, and returns it if it was written whole.
///
/// # Safety
///
/// Any bytes must be a valid `T`.
unsafe fn read<T>(fill: impl FnOnce(*mut libc::c_void, c_int) -> c_int) -> Option<T> {
    let size = c_int::try_from(size_of::<T>()).ok()?;
    let mut record = MaybeUninit::<T>::zeroed();
    let written = fill(record.as_mut_ptr().cast(), size);
    // SAFETY: every byte is set, and the caller vouches for the type.
    (written == size).then(|| unsafe { record.assume_init() })
}
