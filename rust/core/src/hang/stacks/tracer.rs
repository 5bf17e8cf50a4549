//! Runs py-spy, which parses a pod's memory, with no more than it needs for that.
//!
//! It keeps one capability, and the kernel refuses it every call that could stop, signal or write to a process, change
//! a file or reach a network.

use std::collections::BTreeMap;
use std::error::Error;
use std::fs::File;
use std::io::Read;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Resource, Rlimit, Signal, kill_process_group, prlimit};
use rustix::thread::{CapabilitySet, CapabilitySets, capabilities, set_capabilities};
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter, SeccompRule,
};

use crate::text::excerpt;

/// Of one process.
const MAX_TIME: Duration = Duration::from_secs(5);
const MAX_OUTPUT_BYTES: u64 = 1 << 20;
const LIMITS: [(Resource, u64); 3] = [(Resource::Data, 96 << 20), (Resource::Cpu, 5), (Resource::Core, 0)];
/// One that sleeps in the kernel can outlast its kill.
const MAX_UNREAPED: usize = 4;

/// For starting a program, and for one that only reads.
#[rustfmt::skip]
const ALLOWED: &[i64] = &[
    libc::SYS_process_vm_readv, libc::SYS_read, libc::SYS_pread64, libc::SYS_lseek, libc::SYS_write, libc::SYS_writev,
    libc::SYS_close, libc::SYS_fstat, libc::SYS_newfstatat, libc::SYS_statx, libc::SYS_readlinkat, libc::SYS_faccessat,
    libc::SYS_getdents64, libc::SYS_getcwd, libc::SYS_ppoll, libc::SYS_brk, libc::SYS_mmap, libc::SYS_munmap,
    libc::SYS_mremap, libc::SYS_mprotect, libc::SYS_madvise, libc::SYS_futex, libc::SYS_getrandom, libc::SYS_uname,
    libc::SYS_getpid, libc::SYS_gettid, libc::SYS_getuid, libc::SYS_geteuid, libc::SYS_getgid, libc::SYS_getegid,
    libc::SYS_clock_gettime, libc::SYS_clock_nanosleep, libc::SYS_nanosleep, libc::SYS_sched_getaffinity,
    libc::SYS_rt_sigaction, libc::SYS_rt_sigprocmask, libc::SYS_rt_sigreturn, libc::SYS_sigaltstack,
    libc::SYS_set_tid_address, libc::SYS_set_robust_list, libc::SYS_clone, libc::SYS_execve, libc::SYS_setpgid,
    libc::SYS_dup3, libc::SYS_pipe2, libc::SYS_wait4, libc::SYS_exit, libc::SYS_exit_group,
];
#[cfg(target_arch = "x86_64")]
#[rustfmt::skip]
const ALLOWED_HERE: &[i64] = &[
    libc::SYS_arch_prctl, libc::SYS_stat, libc::SYS_lstat, libc::SYS_readlink, libc::SYS_access, libc::SYS_poll,
    libc::SYS_dup2,
];
#[cfg(not(target_arch = "x86_64"))]
const ALLOWED_HERE: &[i64] = &[];

pub(super) struct Tracer {
    program: PathBuf,
    unreaped: Vec<Child>,
}

type Failure = Box<dyn Error + Send + Sync>;

fn filter() -> Result<BpfProgram, Failure> {
    let without = |argument, bits: i32| {
        let operator = SeccompCmpOp::MaskedEq(bits.cast_unsigned().into());
        SeccompRule::new(vec![SeccompCondition::new(argument, SeccompCmpArgLen::Dword, operator, 0)?])
    };
    let writes = libc::O_ACCMODE | libc::O_CREAT | libc::O_TRUNC;
    let mut rules: BTreeMap<_, _> = ALLOWED.iter().chain(ALLOWED_HERE).map(|call| (*call, Vec::new())).collect();
    rules.insert(libc::SYS_openat, vec![without(2, writes)?]);
    #[cfg(target_arch = "x86_64")]
    rules.insert(libc::SYS_open, vec![without(1, writes)?]);
    // Only a descriptor's own flags. Other commands can have a process signalled.
    rules.insert(libc::SYS_fcntl, vec![without(1, !(libc::F_GETFD | libc::F_SETFD))?]);
    let refusal = SeccompAction::Errno(libc::ENOSYS.cast_unsigned());
    Ok(SeccompFilter::new(rules, refusal, SeccompAction::Allow, std::env::consts::ARCH.try_into()?)?.try_into()?)
}

/// A thread has its own capabilities and filter, and a program inherits those of the thread that starts it.
fn spawn_confined(mut command: Command) -> Result<Child, Failure> {
    let starter = thread::spawn(move || {
        let kept = capabilities(None)?.permitted & CapabilitySet::SYS_PTRACE;
        set_capabilities(
            None,
            CapabilitySets { effective: kept, permitted: kept, inheritable: CapabilitySet::empty() },
        )?;
        seccompiler::apply_filter(&filter()?)?;
        Ok(command.spawn()?)
    });
    starter.join().map_err(|_| "it could not be confined")?
}

impl Tracer {
    pub fn new(program: PathBuf) -> Self {
        Self { program, unreaped: Vec::new() }
    }

    pub fn dump(&mut self, pid: u32, deadline: Instant) -> Result<Vec<u8>, String> {
        self.run(pid, deadline.min(Instant::now() + MAX_TIME))
            .map_err(|why| format!("py-spy failed: {}", excerpt(&why.to_string(), 200)))
    }

    fn run(&mut self, pid: u32, deadline: Instant) -> Result<Vec<u8>, Failure> {
        self.unreaped.retain_mut(|child| matches!(child.try_wait(), Ok(None)));
        if self.unreaped.len() >= MAX_UNREAPED {
            return Err("earlier ones have yet to exit".into());
        }
        let mut command = Command::new(&self.program);
        command.args(["dump", "--nonblocking", "--json", "--pid", &pid.to_string()]).env_clear().process_group(0);
        // What it says of a failure can quote the pod's command line.
        command.stdin(File::open("/dev/null")?).stdout(Stdio::piped()).stderr(File::create("/dev/null")?);
        let mut child = spawn_confined(command)?;
        let tracer = Pid::from_child(&child);
        for (resource, most) in LIMITS {
            // It may have exited already.
            let _ = prlimit(Some(tracer), resource, Rlimit { current: Some(most), maximum: Some(most) });
        }
        let (output, (sender, receiver)) = (child.stdout.take(), mpsc::channel());
        thread::spawn(move || {
            let mut bytes = Vec::new();
            let _ = output.map(|it| it.take(MAX_OUTPUT_BYTES).read_to_end(&mut bytes));
            sender.send(bytes)
        });
        let output = receiver.recv_timeout(deadline.saturating_duration_since(Instant::now()));
        // It has not been waited for, so its number is still its own.
        let _ = kill_process_group(tracer, Signal::KILL);
        let mut tries = (0..40).inspect(|_| thread::sleep(Duration::from_millis(5)));
        if !tries.any(|_| matches!(child.try_wait(), Ok(Some(_)))) {
            self.unreaped.push(child);
        }
        match output {
            Ok(bytes) if bytes.is_empty() => Err("it cannot read this Python".into()),
            Ok(bytes) => Ok(bytes),
            Err(_) => Err("it took too long".into()),
        }
    }
}
