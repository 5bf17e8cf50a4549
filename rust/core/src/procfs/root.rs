//! Reads files under the root. A process that has vanished or cannot be read gives None.

use std::io::{self, Write};
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::path::Path;

use rustix::buffer::spare_capacity;
use rustix::fs::{AtFlags, Dir, Mode, OFlags, PROC_SUPER_MAGIC, RawDir, SeekFrom};

use super::{ContainerRef, Stat, parse_cgroup, parse_stat};

const MAX_FILE_BYTES: usize = 4 << 20;

pub struct Root {
    directory: OwnedFd,
    /// False for a copy, whose inode numbers say nothing about processes.
    pub(super) is_procfs: bool,
    buffer: Vec<u8>,
    /// How many files have been opened.
    pub reads: u64,
}

impl Root {
    pub fn open(path: &Path) -> io::Result<Self> {
        let directory = rustix::fs::open(path, OFlags::RDONLY | OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty())?;
        let is_procfs = rustix::fs::fstatfs(&directory)?.f_type == PROC_SUPER_MAGIC;
        Ok(Self { directory, is_procfs, buffer: Vec::new(), reads: 0 })
    }

    /// False for another PID namespace's `/proc`, whose numbers mean other processes here.
    pub fn shares_our_pids(&self) -> bool {
        let own = rustix::fs::readlinkat(&self.directory, "self", Vec::new());
        !self.is_procfs || own.is_ok_and(|pid| pid.as_bytes() == std::process::id().to_string().as_bytes())
    }

    /// How many processes and threads the kernel has made since boot.
    pub(super) fn forks(&mut self) -> Option<u64> {
        if !self.is_procfs {
            return None;
        }
        let mut lines = self.read(".", "stat")?.rsplit(|&byte| byte == b'\n');
        let count = lines.find_map(|line| line.strip_prefix(b"processes "))?;
        // Some sandboxes always say 0.
        std::str::from_utf8(count).ok()?.parse().ok().filter(|&count| count > 0)
    }

    /// The PID that the kernel handed out last, in the reader's PID namespace.
    pub(super) fn last_pid(&mut self) -> Option<u32> {
        std::str::from_utf8(self.read(".", "loadavg")?).ok()?.split_ascii_whitespace().nth(4)?.parse().ok()
    }

    /// Each PID in order, with the inode number of its directory.
    pub(super) fn list(&self) -> io::Result<Vec<(u32, u64)>> {
        rustix::fs::seek(&self.directory, SeekFrom::Start(0))?;
        let mut buffer = vec![MaybeUninit::uninit(); 64 << 10];
        let (mut entries, mut pids) = (RawDir::new(&self.directory, &mut buffer), Vec::new());
        while let Some(entry) = entries.next().transpose()? {
            let pid = entry.file_name().to_str().ok().and_then(|name| name.parse().ok());
            pids.extend(pid.map(|pid| (pid, entry.ino())));
        }
        pids.sort_unstable();
        Ok(pids)
    }

    pub(crate) fn read(&mut self, process: impl std::fmt::Display, name: &str) -> Option<&[u8]> {
        self.reads += 1;
        let flags = OFlags::RDONLY | OFlags::CLOEXEC | OFlags::NONBLOCK;
        self.buffer.clear();
        write!(self.buffer, "{process}/{name}").ok()?;
        let file = rustix::fs::openat(&self.directory, &*self.buffer, flags, Mode::empty()).ok()?;
        self.buffer.clear();
        while self.buffer.len() < MAX_FILE_BYTES {
            self.buffer.reserve(8 << 10);
            let count = rustix::io::read(&file, spare_capacity(&mut self.buffer)).ok()?;
            // The kernel writes these in one piece, which saves asking for the end of the file.
            let whole = matches!(name, "cgroup" | "stat" | "loadavg") && self.buffer.len() < self.buffer.capacity();
            if count == 0 || whole {
                return Some(&self.buffer);
            }
        }
        None
    }

    /// The inner None is a host process.
    #[allow(clippy::option_option)]
    pub(super) fn membership(&mut self, pid: u32) -> Option<Option<ContainerRef>> {
        let file = self.read(pid, "cgroup")?;
        let found = parse_cgroup(file);
        // In cgroup v1 a thread that has exited shows in the root of every hierarchy, even the first of a live process.
        let mut v1 =
            file.split(|&byte| byte == b'\n').filter(|line| !line.is_empty() && !line.starts_with(b"0::")).peekable();
        let in_root = found.is_none() && v1.peek().is_some() && v1.all(|line| line.ends_with(b":/"));
        let exited = in_root.then(|| self.stat(pid)).flatten();
        // A zombie still holds the CPU time that it used.
        if let Some(zombie) = exited.as_ref().filter(|stat| stat.zombie) {
            return Some(self.read(zombie.parent, "cgroup").and_then(parse_cgroup));
        }
        if exited.is_some_and(|stat| stat.first_thread_exited) {
            // A few are enough, as a process's threads stay in its container.
            let threads = self.threads(pid, 8).unwrap_or_default();
            return Some(
                threads.iter().find_map(|thread| parse_cgroup(self.read(format!("{pid}/task/{thread}"), "cgroup")?)),
            );
        }
        Some(found)
    }

    /// That of the process's directory. None if it does not exist.
    pub(crate) fn inode(&self, pid: u32) -> Option<u64> {
        rustix::fs::statat(&self.directory, pid.to_string(), AtFlags::empty()).ok().map(|it| it.st_ino)
    }

    pub(crate) fn threads(&self, pid: u32, most: usize) -> io::Result<Vec<u32>> {
        let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::CLOEXEC;
        let threads = Dir::new(rustix::fs::openat(&self.directory, format!("{pid}/task"), flags, Mode::empty())?)?;
        let ids = threads.map_while(Result::ok).filter_map(|entry| entry.file_name().to_str().ok()?.parse().ok());
        Ok(ids.take(most).collect())
    }

    pub(crate) fn stat(&mut self, pid: u32) -> Option<Stat> {
        parse_stat(self.read(pid, "stat")?)
    }

    pub(crate) fn thread_stat(&mut self, pid: u32, thread: u32) -> Option<Stat> {
        parse_stat(self.read(format_args!("{pid}/task/{thread}"), "stat")?)
    }

    /// Where in the kernel a thread sleeps. None without the right to trace it.
    pub(crate) fn wait_channel(&mut self, pid: u32, thread: u32) -> Option<String> {
        let name = self.read(format_args!("{pid}/task/{thread}"), "wchan").filter(|it| !matches!(*it, b"" | b"0"))?;
        Some(String::from_utf8_lossy(name).into_owned())
    }

    /// The name of the file that a process runs. None without the right to trace it.
    pub(crate) fn program(&self, pid: u32) -> Option<String> {
        let path = rustix::fs::readlinkat(&self.directory, format!("{pid}/exe"), Vec::new()).ok()?;
        path.to_string_lossy().rsplit('/').next().map(String::from)
    }

    /// Whether a container's first process is the pod's pause process, whatever a status calls it.
    ///
    /// The kubelet mounts a termination log from `UID/containers/` into every container but the sandbox.
    pub fn is_sandbox(&mut self, pid: u32, pod_uid: &str) -> bool {
        let mut mounts =
            |process: &str| self.read(process, "mountinfo").map(|file| String::from_utf8_lossy(file).into_owned());
        match mounts(&pid.to_string()) {
            Some(theirs) if mounts("self").is_some_and(|ours| ours != theirs) => {
                !theirs.contains(&format!("{pod_uid}/containers/"))
            }
            _ => self.stat(pid).is_none_or(|stat| stat.name == "pause"),
        }
    }
}
