//! An instance lives for one call, so its first allocations need never be given back. Taking them
//! from a fixed space also spares most calls a `memory.grow`, which is a system call for the host.
#![allow(unsafe_code, reason = "an allocator")]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::{Cell, UnsafeCell};

const BYTES: usize = 64 << 10;

struct Arena {
    space: UnsafeCell<[u8; BYTES]>,
    used: Cell<usize>,
}

// SAFETY: a policy has one thread.
unsafe impl Sync for Arena {}

#[global_allocator]
static ARENA: Arena = Arena { space: UnsafeCell::new([0; BYTES]), used: Cell::new(0) };

impl Arena {
    fn start(&self) -> *mut u8 {
        self.space.get().cast()
    }

    fn offset_of(&self, block: *mut u8) -> Option<usize> {
        Some(block.addr().wrapping_sub(self.start().addr())).filter(|offset| *offset < BYTES)
    }
}

// SAFETY: blocks in the space lie below `used` and do not overlap; all others are the system's.
unsafe impl GlobalAlloc for Arena {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let padding = (self.start().addr() + self.used.get()).wrapping_neg() & (layout.align() - 1);
        let offset = self.used.get() + padding;
        match offset.checked_add(layout.size()).filter(|end| *end <= BYTES) {
            Some(end) => {
                self.used.set(end);
                self.start().wrapping_add(offset)
            }
            None => unsafe { System.alloc(layout) },
        }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        match self.offset_of(block) {
            Some(offset) if offset + layout.size() == self.used.get() => self.used.set(offset),
            Some(_) => {}
            None => unsafe { System.dealloc(block, layout) },
        }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        let Some(offset) = self.offset_of(block) else {
            return unsafe { System.realloc(block, layout, size) };
        };
        if offset + layout.size() == self.used.get() && size <= BYTES - offset {
            self.used.set(offset + size);
            return block;
        }
        // SAFETY: the caller vouches for the size, and the new block is apart from the old.
        unsafe {
            let moved = self.alloc(Layout::from_size_align_unchecked(size, layout.align()));
            if !moved.is_null() {
                moved.copy_from_nonoverlapping(block, layout.size().min(size));
            }
            moved
        }
    }
}
