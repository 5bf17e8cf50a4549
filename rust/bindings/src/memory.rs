//! The allocator. It lets a command end with a line of its own when memory runs out, where Rust would abort.
//!
//! The limits on input cannot do that, as a process may be allowed far less than an input within them needs.

#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::io::Write;
use std::sync::OnceLock;

use pyo3::prelude::*;

static LAST_WORDS: OnceLock<(String, i32)> = OnceLock::new();

struct Allocator;

#[global_allocator]
static ALLOCATOR: Allocator = Allocator;

fn checked(block: *mut u8) -> *mut u8 {
    if block.is_null()
        && let Some((line, code)) = LAST_WORDS.get()
    {
        let _ = std::io::stderr().write_all(line.as_bytes());
        std::process::exit(*code);
    }
    block
}

// SAFETY: each call goes to the system's allocator unchanged, and `checked` neither allocates nor unwinds.
unsafe impl GlobalAlloc for Allocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        checked(unsafe { System.alloc(layout) })
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        checked(unsafe { System.realloc(block, layout, size) })
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        unsafe { System.dealloc(block, layout) }
    }
}

#[pyfunction]
pub fn exit_when_out_of_memory(line: String, code: i32) {
    LAST_WORDS.get_or_init(|| (line, code));
}

/// glibc keeps what has been freed in the midst of its heap, unless it is asked for it.
#[pyfunction]
pub fn release_free_memory() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: it has no preconditions, and takes the allocator's own locks.
    unsafe {
        libc::malloc_trim(0);
    }
}
