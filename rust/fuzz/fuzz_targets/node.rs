//! No bytes may panic the parsers of `/proc`, cgroups, logs and stacks, or make them name a container that the file does not.

#![no_main]

use lastcall_core::hang::{DiskUse, Lines, python_stack};
use lastcall_core::procfs::{
    parse_cgroup, parse_peers, parse_stat, parse_switches, parse_traffic, parse_transport, parse_udp6,
};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let _ = (parse_stat(bytes), parse_switches(bytes), parse_traffic(bytes), parse_transport(bytes));
    let _ = (parse_peers(bytes).count(), parse_udp6(bytes), python_stack(bytes));
    let _ = str::from_utf8(bytes).map(|text| DiskUse::parse(text, text));
    thread_local! {
        static LINES: [Option<Lines>; 2] =
            [Lines::new(None, ["/healthz"].into_iter()), Lines::new(Some(r"step \d"), std::iter::empty())];
    }
    for mut lines in LINES.with(Clone::clone).into_iter().flatten() {
        let _ = bytes.chunks(99).map(|part| lines.feed(part)).max();
    }
    if let Some(found) = parse_cgroup(bytes) {
        assert!(bytes.windows(64).any(|window| window == found.container_id.as_bytes()));
    }
});
