//! The allocator of the static build.
//!
//! musl's own takes a fifth of the CPU with a hundred busy sessions, much of it to map and unmap
//! pages for small blocks. dlmalloc is quick, but would keep the room of an import's buffers for
//! good. So each serves the blocks that it is good at.

use std::alloc::{GlobalAlloc, Layout, System};

use dlmalloc::GlobalDlmalloc;

/// From about here musl maps each block by itself, and so gives it back when it is freed.
const LARGE_BYTES: usize = 128 << 10;

#[global_allocator]
static ALLOCATOR: BySize = BySize;

struct BySize;

fn is_large(size: usize) -> bool {
    size >= LARGE_BYTES
}

// SAFETY: a block is freed or resized with the layout that it was made with, so it always goes
// back to the allocator that made it. The caller's promises are passed on unchanged.
#[expect(unsafe_code, reason = "an allocator hands out the system's raw memory")]
#[expect(
    clippy::undocumented_unsafe_blocks,
    reason = "that one reason covers each"
)]
unsafe impl GlobalAlloc for BySize {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if is_large(layout.size()) {
            unsafe { System.alloc(layout) }
        } else {
            unsafe { GlobalDlmalloc.alloc(layout) }
        }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        if is_large(layout.size()) {
            unsafe { System.dealloc(block, layout) }
        } else {
            unsafe { GlobalDlmalloc.dealloc(block, layout) }
        }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, new_size: usize) -> *mut u8 {
        match (is_large(layout.size()), is_large(new_size)) {
            (true, true) => unsafe { System.realloc(block, layout, new_size) },
            (false, false) => unsafe { GlobalDlmalloc.realloc(block, layout, new_size) },
            // It changes hands. If there is no room, the old block must stay as it is.
            _ => unsafe {
                let moved = self.alloc(Layout::from_size_align_unchecked(new_size, layout.align()));
                if !moved.is_null() {
                    moved.copy_from_nonoverlapping(block, layout.size().min(new_size));
                    self.dealloc(block, layout);
                }
                moved
            },
        }
    }
}
