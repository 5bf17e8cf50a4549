//! Follows one container's log, in the format of the CRI: `TIME STREAM TAG TEXT`.

use std::fs::{self, File, Metadata};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::PathBuf;

use regex::bytes::{Regex, RegexBuilder};
use rustix::fs::{Mode, OFlags};

/// Of one file, in one sample.
const MAX_READ_BYTES: u64 = 1 << 20;
const MAX_LINE_BYTES: usize = 64 << 10;
const MAX_COMPILED_PATTERN_BYTES: usize = 1 << 20;

/// The later variant wins.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Output {
    #[default]
    None,
    /// Lines, none of which matched the pattern.
    Other,
    Progress,
}

/// Tells what a log's bytes amount to, wherever they are split.
#[derive(Clone, Default)]
pub struct Lines {
    pattern: Option<Regex>,
    /// Matches what a server logs of a probe.
    probe: Option<Regex>,
    /// An entry whose end is yet to be written.
    unended: Vec<u8>,
    /// For stdout and stderr: the start of a line that the runtime has split over entries.
    partial: [Vec<u8>; 2],
}

impl Lines {
    /// None if the pattern is too large to compile.
    pub fn new<'p>(pattern: Option<&str>, probe_paths: impl Iterator<Item = &'p str>) -> Option<Self> {
        let compile = |text: &str| {
            // A progress bar ends each of its states with a carriage return.
            RegexBuilder::new(text).multi_line(true).crlf(true).size_limit(MAX_COMPILED_PATTERN_BYTES).build().ok()
        };
        let requests = probe_paths.filter(|path| !path.is_empty()).map(|path| regex::escape(&format!("GET {path} ")));
        let requests: Vec<_> = requests.collect();
        let probe = if requests.is_empty() { None } else { compile(&format!("kube-probe/|{}", requests.join("|"))) };
        let pattern = match pattern {
            Some(pattern) => Some(compile(pattern)?),
            None => None,
        };
        Some(Self { pattern, probe, ..Self::default() })
    }

    pub fn feed(&mut self, bytes: &[u8]) -> Output {
        let mut unended = std::mem::take(&mut self.unended);
        unended.extend_from_slice(bytes);
        let mut entries = unended.split(|&byte| byte == b'\n');
        let rest = entries.next_back().unwrap_or_default();
        let output = entries.map(|entry| self.entry(entry)).max().unwrap_or_default();
        if rest.len() > MAX_LINE_BYTES {
            return Output::Progress;
        }
        self.unended = rest.to_vec();
        output
    }

    fn entry(&mut self, entry: &[u8]) -> Output {
        let mut fields = entry.splitn(4, |&byte| byte == b' ').skip(1);
        let (line, is_whole) = match (fields.next(), fields.next().and_then(<[u8]>::first)) {
            (Some(b"stdout"), Some(tag @ (b'F' | b'P'))) => (&mut self.partial[0], *tag == b'F'),
            (Some(b"stderr"), Some(tag @ (b'F' | b'P'))) => (&mut self.partial[1], *tag == b'F'),
            _ => return Output::Progress,
        };
        line.extend_from_slice(fields.next().unwrap_or_default());
        let is_too_long = line.len() > MAX_LINE_BYTES;
        let output = match &self.pattern {
            Some(pattern) if is_too_long || pattern.is_match(line) => Output::Progress,
            _ if self.probe.as_ref().is_some_and(|probe| probe.is_match(line)) => Output::None,
            Some(_) => Output::Other,
            None => Output::Progress,
        };
        if is_whole || is_too_long {
            *line = Vec::new();
        }
        output
    }

    fn forget(&mut self) {
        (self.unended, self.partial) = Default::default();
    }
}

pub struct Log {
    pub path: PathBuf,
    lines: Lines,
    /// The file, which stays open through a rotation, and how much of it has been read.
    open: Option<(File, u64)>,
}

impl Log {
    /// From its present end.
    pub fn follow(path: PathBuf, lines: Lines) -> Self {
        let mut log = Self { path, lines, open: None };
        log.skip_to_end();
        log
    }

    /// What has been written since the last call.
    pub fn read(&mut self) -> Output {
        self.try_read().unwrap_or_else(|| {
            self.skip_to_end();
            Output::Progress
        })
    }

    fn try_read(&mut self) -> Option<Output> {
        let named = fs::metadata(&self.path).ok()?;
        let (output, held) = self.drain()?;
        if held.ino() == named.ino() {
            return Some(output);
        }
        self.open = self.open_file().filter(|_| !self.may_have_missed_a_file(&held)).map(|file| (file, 0));
        Some(output.max(self.drain()?.0))
    }

    fn drain(&mut self) -> Option<(Output, Metadata)> {
        let (file, offset) = self.open.as_mut()?;
        let metadata = file.metadata().ok()?;
        let count = metadata.len().checked_sub(*offset).filter(|count| *count <= MAX_READ_BYTES)?;
        let from = std::mem::replace(offset, metadata.len());
        if count > 0 && self.lines.pattern.is_none() && self.lines.probe.is_none() {
            return Some((Output::Progress, metadata));
        }
        let mut bytes = vec![0; count.try_into().ok()?];
        file.read_exact_at(&mut bytes, from).ok()?;
        Some((self.lines.feed(&bytes), metadata))
    }

    /// After a second rotation the kubelet has compressed the first file away, or a later one stands beside it.
    fn may_have_missed_a_file(&self, held: &Metadata) -> bool {
        let Some(siblings) = self.path.parent().and_then(|folder| fs::read_dir(folder).ok()) else { return true };
        let prefix = format!("{}.", self.path.file_name().unwrap_or_default().display());
        let rotated = siblings.map_while(Result::ok).take(100).filter(|it| {
            let (name, path) = (it.file_name(), it.path());
            name.to_string_lossy().starts_with(&prefix)
                && path.extension().is_none_or(|end| end != "gz" && end != "tmp")
        });
        // Their names end in the time of the rotation.
        let latest = rotated.max_by_key(fs::DirEntry::file_name).and_then(|it| it.metadata().ok());
        latest.is_none_or(|latest| latest.ino() != held.ino())
    }

    fn skip_to_end(&mut self) {
        self.lines.forget();
        self.open = self.open_file().and_then(|file| file.metadata().ok().map(|metadata| (file, metadata.len())));
    }

    fn open_file(&self) -> Option<File> {
        let flags = OFlags::RDONLY | OFlags::CLOEXEC | OFlags::NONBLOCK;
        let file = File::from(rustix::fs::open(&self.path, flags, Mode::empty()).ok()?);
        file.metadata().is_ok_and(|metadata| metadata.is_file()).then_some(file)
    }
}
