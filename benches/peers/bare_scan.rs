//! The least that a first scan can cost: a listing of `/proc`, and one open, read and close for each process.

use std::fs::{File, read_dir};
use std::io::{Read, Write};

/// Returns how many files it read. The working directory has to be `/proc`.
#[unsafe(no_mangle)]
pub extern "C" fn bare_scan() -> usize {
    let (mut path, mut content) = (Vec::new(), [0; 8 << 10]);
    let pids = read_dir(".").into_iter().flatten().flatten();
    pids.filter_map(|entry| {
        let pid: u32 = entry.file_name().to_str()?.parse().ok()?;
        path.clear();
        write!(path, "{pid}/cgroup").ok()?;
        File::open(str::from_utf8(&path).ok()?).ok()?.read(&mut content).ok()
    })
    .count()
}
