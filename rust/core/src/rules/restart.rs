//! Whether one container can be replaced by stopping it.

use crate::api::pod::{AfterExit, ConditionKind, Container, Pod, RestartPolicy};

/// An annotation's key, followed by a container's name. The value is the ID of the instance to replace.
pub const REQUEST_PREFIX: &str = "restart.lastcall/";

/// The exit code after SIGKILL.
const KILLED: i32 = 137;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Restart {
    /// The kubelet starts it again whatever its exit code.
    Graceful,
    /// Some exit codes would end it for good, or pass for finished work, so its PID 1 must be killed.
    Forced,
}

/// How to restart `container`, or why that is refused.
pub fn plan(pod: &Pod, container: &Container) -> Result<Restart, &'static str> {
    let work_is_over = pod.restart_policy != RestartPolicy::Always && pod.all_ended();
    if pod.meta.deletion.is_some() {
        return Err("the pod is being deleted");
    }
    if pod.phase.is_terminal() || work_is_over || pod.condition_true(ConditionKind::Finished).is_some() {
        return Err("the pod has ended, so the kubelet would not start it again");
    }
    if !container.is_running() || container.status.id.is_empty() {
        return Err("it is not running");
    }
    match pod.after_exit(container, KILLED) {
        AfterExit::Stays => Err("its restartPolicy is Never, so the kubelet would not start it again"),
        AfterExit::RestartsAll => Err("its restart rules would restart every container of the pod"),
        AfterExit::Restarts if (0..=255).all(|code| pod.after_exit(container, code) == AfterExit::Restarts) => {
            Ok(Restart::Graceful)
        }
        AfterExit::Restarts => Ok(Restart::Forced),
    }
}
