//! Reads what `py-spy dump --json` prints. Of that only function, file and line are kept.

use serde::Deserialize;

use crate::text::excerpt;
use crate::workload::stacks::{Frame, Origin};

const MAX_FUNCTION_BYTES: usize = 64;
const MAX_FILE_BYTES: usize = 120;
/// Of the work's own, and as many of the packages that it has called.
const MAX_FRAMES: usize = 12;

#[derive(Deserialize)]
struct Thread {
    thread_name: Option<String>,
    frames: Vec<RawFrame>,
}

#[derive(Deserialize)]
struct RawFrame {
    name: String,
    filename: String,
    line: i64,
}

impl From<RawFrame> for Frame {
    fn from(RawFrame { name, filename, line }: RawFrame) -> Self {
        let of_a_package = ["/site-packages/", "/dist-packages/"].into_iter().find_map(|it| filename.rsplit_once(it));
        let of_python = || {
            let frozen = filename.strip_prefix("<frozen ").map(|it| it.trim_end_matches('>'));
            frozen.or_else(|| Some(filename.split_once("/lib/python3")?.1.split_once('/')?.1))
        };
        let file = match (of_a_package, of_python()) {
            (Some((_, file)), _) => format!("site-packages/{file}"),
            (None, Some(file)) => format!("stdlib/{file}"),
            (None, None) => filename.clone(),
        };
        let (function, file) = (excerpt(&name, MAX_FUNCTION_BYTES).into(), excerpt(&file, MAX_FILE_BYTES).into());
        Self { function, file, line: line.try_into().unwrap_or(0) }
    }
}

/// That of the main thread, the innermost frame first; or of another, if the main one only waits for that to end.
pub fn python_stack(dump: &[u8]) -> Option<Vec<Frame>> {
    // It lists the newest thread first, and cannot always tell their names.
    let mut threads: Vec<Thread> = serde_json::from_slice(dump).ok()?;
    threads.reverse();
    threads.sort_by_key(|it| it.thread_name.as_deref() != Some("MainThread"));
    let mut stacks = threads.into_iter().map(|it| it.frames.into_iter().map(Frame::from).collect::<Vec<_>>());
    let main = stacks.find(|it| !it.is_empty())?;
    let innermost = main.iter().take_while(|it| it.file == "stdlib/threading.py");
    let joins = innermost.into_iter().any(|it| matches!(&*it.function, "join" | "_shutdown"));
    Some(stacks.filter(|_| joins).find(|it| it.iter().any(|it| it.origin() == Origin::Own)).unwrap_or(main))
}

/// The frames that tell one rank from another. Ranks that are alike keep the same ones.
pub(super) fn telling(frames: Vec<Frame>) -> Vec<Frame> {
    let innermost_own = frames.iter().position(|it| it.origin() == Origin::Own).unwrap_or(frames.len());
    let called = frames.iter().position(|it| it.origin() != Origin::Python).unwrap_or(1).checked_sub(1);
    let (mut own, mut of_packages) = (0..MAX_FRAMES, 0..MAX_FRAMES);
    let is_kept = |(place, frame): &(usize, Frame)| match frame.origin() {
        Origin::Own => own.next().is_some(),
        Origin::Package => *place < innermost_own && of_packages.next().is_some(),
        Origin::Python => Some(*place) == called,
    };
    frames.into_iter().enumerate().filter(is_kept).map(|(_, frame)| frame).collect()
}
