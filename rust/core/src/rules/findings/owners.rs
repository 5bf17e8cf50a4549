//! The findings of owners, for trouble that no pod shows.

use super::{FindingKind, Found};
use crate::api::meta::Labels;
use crate::policy::{Grace, Policy};
use crate::rules::roles::Resolved;
use crate::workload::{Owner, Stall, StallKind};

/// The setting as the owner's pods would have it. None if they opt out.
pub fn stuck_after(owner: &Owner, namespace: Option<&Labels>, policy: &Policy) -> Option<Grace> {
    let resolved = Resolved::new(&owner.blank_pod(), namespace, policy);
    (!resolved.opted_out).then_some(resolved.policy.stuck_after)
}

pub fn found(Stall { kind, since, message, hint, .. }: Stall, stuck_after: Grace) -> Found {
    let kind = match kind {
        StallKind::NoPods => FindingKind::NoPods,
        StallKind::Failing => FindingKind::Failing,
        StallKind::Overdue => FindingKind::Overdue,
        StallKind::Finalizer => FindingKind::Finalizer,
        StallKind::Unfinished => FindingKind::Unfinished,
    };
    let (held, culprits) = Default::default();
    Found { kind, since, stuck_at: stuck_after.map(|after| since + after), message, hint, held, culprits }
}
