//! No bytes may panic the parsers of `/proc` and of logs, or make them name a container that the file does not.

#![no_main]

use lastcall_core::hang::Lines;
use lastcall_core::procfs::{parse_cgroup, parse_peers, parse_stat, parse_switches, parse_traffic, parse_transport};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let _ = (parse_stat(bytes), parse_switches(bytes), parse_traffic(bytes), parse_transport(bytes));
    let _ = parse_peers(bytes).count();
    let _ = Lines::new(None, std::iter::empty()).map(|mut lines| bytes.chunks(99).map(|part| lines.feed(part)).max());
    if let Some(found) = parse_cgroup(bytes) {
        assert!(bytes.windows(64).any(|window| window == found.container_id.as_bytes()));
    }
});
