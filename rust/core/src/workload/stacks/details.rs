//! The agent's statement as data: the message of the condition `lastcall/HangDetails`.
//!
//! Later formats may add keys, and keep the meaning of these.

use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};

use crate::api::pod::{Condition, ConditionKind, Pod};

const FORMAT: u32 = 1;
const MAX_BYTES: usize = 8 << 10;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Details {
    pub version: u32,
    /// Enough of the ID of each container that it is about.
    pub containers: Vec<String>,
    /// For how long they had been quiet when that was stated.
    pub seconds: u64,
    /// Its agent is part of a dry run, so nothing may be ended on its word.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub dry_run: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub stacks: Vec<Stack>,
    /// How many of the pod's ranks have none here.
    #[serde(skip_serializing_if = "is_zero")]
    pub unread: u16,
}

/// What a judgement needs of that.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Header {
    pub containers: Vec<String>,
    pub dry_run: bool,
    pub stacks: Option<IgnoredAny>,
}

/// That of one or more of a pod's processes.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Stack {
    /// Within the pod, in the order in which they were started.
    pub ranks: Vec<u16>,
    /// The innermost first. Only Python has any.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub frames: Vec<Frame>,
    /// For any other program. The first is the likeliest to matter.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub threads: Vec<Threads>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub stopped: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Frame {
    pub function: String,
    /// A library's is cut down to `site-packages/...` or `stdlib/...`.
    pub file: String,
    pub line: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    /// The work's own code.
    Own,
    Package,
    Python,
}

/// Those of one program that are alike.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Threads {
    pub program: String,
    /// As `ps` has it.
    pub state: String,
    /// Where in the kernel. Empty if that cannot be seen.
    pub wait: String,
    pub count: u32,
}

#[allow(clippy::trivially_copy_pass_by_ref)] // serde lends it.
fn is_zero(count: &u16) -> bool {
    *count == 0
}

impl Frame {
    pub fn origin(&self) -> Origin {
        match self.file.split_once('/') {
            Some(("site-packages", _)) => Origin::Package,
            Some(("stdlib", _)) => Origin::Python,
            _ => Origin::Own,
        }
    }
}

impl Details {
    pub fn new(containers: Vec<String>, seconds: u64, dry_run: bool) -> Self {
        Self { version: FORMAT, containers, seconds, dry_run, ..Self::default() }
    }

    /// The condition, unless it is left over from an earlier statement.
    pub fn condition<'p>(pod: &'p Pod) -> Option<&'p Condition<'p>> {
        let details = pod.condition_true(ConditionKind::HangDetails)?;
        let is_its_own = pod.condition_true(ConditionKind::Hung)?.since == details.since;
        (is_its_own && details.message.len() <= 4 * MAX_BYTES).then_some(details)
    }

    /// As `Details`, or as a [`Header`].
    pub fn read<T: DeserializeOwned>(pod: &Pod) -> Option<T> {
        serde_json::from_str(&Self::condition(pod)?.message).ok()
    }

    /// In at most [`MAX_BYTES`]. A stack is left out whole, as a part of one would not equal its like.
    pub fn into_json(mut self) -> String {
        loop {
            let json = serde_json::to_string(&self).unwrap_or_default();
            match self.stacks.pop_if(|_| json.len() > MAX_BYTES) {
                Some(last) => self.unread = self.unread.saturating_add(last.ranks.len().try_into().unwrap_or(u16::MAX)),
                None => return json,
            }
        }
    }
}
