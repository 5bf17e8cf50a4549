//! No bytes may panic the `/proc` parsers, or make them name a container that the file does not.

#![no_main]

use lastcall_core::procfs::{parse_cgroup, parse_stat};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let _ = parse_stat(bytes);
    if let Some(found) = parse_cgroup(bytes) {
        assert!(bytes.windows(64).any(|window| window == found.container_id.as_bytes()));
    }
});
