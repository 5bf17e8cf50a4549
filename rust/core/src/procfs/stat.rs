//! Reads `/proc/PID/stat`.

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stat {
    pub name: String,
    pub parent: u32,
    /// Clock ticks after boot. With the PID, it names one process for good.
    pub start: u64,
    /// Has exited, and only waits to be reaped.
    pub zombie: bool,
    /// Its first thread has exited, and so it shows as a zombie, but its other threads work on.
    pub first_thread_exited: bool,
}

pub fn parse_stat(file: &[u8]) -> Option<Stat> {
    // The name may hold anything, brackets and newlines included; what follows it never does.
    let open = file.iter().position(|&byte| byte == b'(')?;
    let close = file.iter().rposition(|&byte| byte == b')')?;
    let name = String::from_utf8_lossy(file.get(open + 1..close)?).into_owned();
    let mut fields = std::str::from_utf8(&file[close + 1..]).ok()?.split_ascii_whitespace();
    let state = fields.next()?;
    let parent = fields.next()?.parse().ok()?;
    let threads: u64 = fields.nth(15)?.parse().ok()?;
    let start = fields.nth(1)?.parse().ok()?;
    let exited = matches!(state, "Z" | "X");
    Some(Stat { name, parent, start, zombie: exited && threads <= 1, first_thread_exited: exited && threads > 1 })
}
