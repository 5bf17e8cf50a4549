//! Signals a process through a pidfd, so that a reused PID can never be hit.

use std::io;
use std::os::fd::OwnedFd;

use rustix::io::Errno;
use rustix::process::{Pid, PidfdFlags, Signal, getpid, pidfd_open, pidfd_send_signal};

use super::{ContainerRef, Root};

/// One process, as a look-up found it.
pub struct SignalTarget<'a> {
    pub container: &'a ContainerRef,
    pub pid: u32,
    pub start: u64,
}

/// Fails before Linux 5.3, and under a seccomp profile that forbids the call.
pub fn pidfd_works() -> io::Result<()> {
    Ok(pidfd_open(getpid(), PidfdFlags::empty()).map(drop)?)
}

impl SignalTarget<'_> {
    /// A pidfd, which becomes readable when the process exits. None if it is gone or not who it was.
    pub fn open(&self, root: &mut Root) -> io::Result<Option<OwnedFd>> {
        let Some(pid) = self.pid.try_into().ok().and_then(Pid::from_raw) else { return Ok(None) };
        let pidfd = match pidfd_open(pid, PidfdFlags::empty()) {
            // The last two mean that the number now belongs to a thread.
            Err(Errno::SRCH | Errno::INVAL | Errno::NOENT) => return Ok(None),
            other => other?,
        };
        // Checked after opening: if these reads saw a successor, the pidfd's process is dead anyway.
        let same = self.container.pod_uid.is_some()
            && root.membership(self.pid).flatten().as_ref() == Some(self.container)
            && root.stat(self.pid).is_some_and(|stat| stat.start == self.start);
        Ok(same.then_some(pidfd))
    }

    /// True if the signal was sent.
    pub fn signal(&self, root: &mut Root, number: i32) -> io::Result<bool> {
        let signal = named_or_realtime(number).ok_or(Errno::INVAL)?;
        let Some(pidfd) = self.open(root)? else { return Ok(false) };
        match pidfd_send_signal(&pidfd, signal) {
            Err(Errno::SRCH) => Ok(false),
            sent => Ok(sent.map(|()| true)?),
        }
    }
}

/// A container's stop signal can be a real-time one, as systemd's is.
#[allow(unsafe_code)]
fn named_or_realtime(number: i32) -> Option<Signal> {
    // SAFETY: the number is non-zero, above the ones that libc reserves, and goes to another process.
    let realtime = || (34..=64).contains(&number).then(|| unsafe { Signal::from_raw_unchecked(number) });
    Signal::from_named_raw(number).or_else(realtime)
}
