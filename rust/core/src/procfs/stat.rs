//! Reads `/proc/PID/stat`.

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stat {
    pub name: String,
    pub parent: u32,
    /// Clock ticks after boot. With the PID, it names one process for good.
    pub start: u64,
    /// Has exited, and only waits to be reaped.
    pub zombie: bool,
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
    // A process whose first thread has exited shows as a zombie while its other threads work on.
    Some(Stat { name, parent, start, zombie: matches!(state, "Z" | "X") && threads <= 1 })
}
