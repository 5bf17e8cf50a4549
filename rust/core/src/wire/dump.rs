//! Finds the logs in what `kubectl cluster-info dump` prints.
//!
//! A log can hold anything, the lines that mark its own end too. But each namespace's logs come together after its
//! lists, so all is left out from the first mark that names a namespace to the last.

use std::borrow::Cow;
use std::iter::repeat_n;
use std::ops::Range;
use std::sync::LazyLock;

use bstr::ByteSlice;
use foldhash::HashMap;
use regex::bytes::Regex;

use super::{Fault, Result};

const START: &[u8] = b"==== START logs for ";
const FAREWELL: &[u8] = b"Cluster info dumped to ";
const LONGEST_FAREWELL: usize = 4096;

/// A log need not end its last line. In the older form, a mark names no container.
static MARK: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(r"(?-u)==== (START|END) logs for (?:container [\w.-]+ of pod )?([\w-]+)/[\w.-]+ ====").ok()
});

#[derive(Clone, Copy)]
struct Banner<'d> {
    namespace: &'d [u8],
    closes: bool,
    start: usize,
    end: usize,
}

fn marks(dump: &[u8], from: usize) -> impl Iterator<Item = Banner<'_>> {
    MARK.iter().flat_map(move |it| it.captures_iter(&dump[from..])).map(move |found| {
        let (start, (whole, [word, namespace])) = (from + found.get_match().start(), found.extract());
        Banner { namespace, closes: word == b"END", start, end: start + whole.len() }
    })
}

/// No text inside an object begins a line.
fn next_log(dump: &[u8], from: usize) -> Option<usize> {
    dump[from..].find_iter(START).map(|at| from + at).find(|&at| matches!(dump[..at].last(), Some(b'\r' | b'\n')))
}

pub fn without_farewell(dump: &[u8]) -> &[u8] {
    let from = dump.len().saturating_sub(LONGEST_FAREWELL);
    let last_line = dump[from..].trim_ascii_end().rfind_byteset(b"\r\n").map(|at| from + at + 1);
    last_line.filter(|&at| dump[at..].starts_with(FAREWELL)).map_or(dump, |at| &dump[..at])
}

/// Where the logs are, from `from` on.
pub fn logs_in(dump: &[u8], from: usize) -> Result<Vec<Range<usize>>> {
    let Some(first) = next_log(dump, from) else { return Ok(Vec::new()) };
    let last_marks: HashMap<_, _> = marks(dump, first).map(|it| (it.namespace, it)).collect();
    let last_of = |mark: Banner| last_marks.get(mark.namespace).copied();
    let (mut logs, mut end) = (Vec::new(), first);
    while let Some(start) = next_log(dump, end) {
        let first = marks(dump, start).next().filter(|it| it.start == start);
        let last = first.and_then(last_of).filter(|it| it.closes && it.end > start).ok_or(Fault::CutOffInALog)?;
        if marks(&dump[..last.end], start).filter_map(last_of).any(|it| it.end > last.end) {
            return Err(Fault::TangledLogs.into());
        }
        end = last.end;
        logs.push(start..end);
    }
    Ok(logs)
}

/// For a parser that cannot pass over them. Each line stays where it was, for the sake of errors.
pub fn without_logs(input: &[u8]) -> Result<Cow<'_, [u8]>> {
    let (dump, mut kept, mut end) = (without_farewell(input), Vec::new(), 0);
    for log in logs_in(dump, 0)? {
        kept.extend_from_slice(&dump[end..log.start]);
        end = log.end;
        kept.extend(repeat_n(b'\n', dump[log].find_iter(b"\n").count()));
    }
    Ok(if end == 0 { dump.into() } else { [&kept, &dump[end..]].concat().into() })
}
