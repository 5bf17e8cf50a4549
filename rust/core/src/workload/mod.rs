//! From a pod's owner and labels to the engine that runs it, and the gang that it belongs to.
//!
//! [`ENGINES`] says which engine an object belongs to, and [`Behaviour`] how that engine behaves. [`Membership`] is
//! what a pod's own labels tell. Nothing outside this folder knows any one engine, but for the list of
//! annotations that the decoder keeps.

mod attempt;
mod behaviour;
mod engines;
mod gang;
mod idleness;
mod member;
mod membership;
mod owner;
mod pods;
pub mod stacks;
mod stall;
mod terms;

pub use attempt::{Attempt, Ending, first_to_fail};
pub use behaviour::{Admission, Behaviour, Deletion, Line, Summary, Surroundings};
pub use engines::{ENGINES, Engine, Nature, PodTraits};
pub use gang::{DeadRank, Failure, Gang, StackNews, Standing};
pub use idleness::{IdleKind, Idleness, Observed};
pub use member::{Blocked, Member, Particulars, Progress, Seat, Tie};
pub use membership::{Membership, Minimum, Part, Purpose, Replacement, Sequel};
pub use owner::{Owner, telling_labels};
pub use pods::{
    engine_of, gang_selector, gangs_of, has_steps_left, is_a_rank, is_judged_by_exit_code, is_managed, is_queued,
    is_uncounted, needs_the_phase_first, owner_of, rank_of,
};
pub use stall::{Stall, StallKind};
pub use terms::{End, FailureAction, FailureRule, Terms};
