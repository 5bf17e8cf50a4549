//! Groups ranks by their stacks, each role apart.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::details::{Details, Frame, Origin, Stack};
use super::sentence;
use crate::api::pod::Pod;
use crate::fingerprint;
use crate::text::excerpt;
use crate::workload::{Membership, rank_of};

const MAX_CULPRITS: usize = 64;
const MAX_NAME_BYTES: usize = 253;

/// The earlier sorts first.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rank {
    /// Its pod's completion index.
    pub index: Option<u32>,
    pub pod: String,
    /// Its place in its pod, if that has several.
    pub local: Option<u16>,
    pub node: String,
    pub container: String,
}

#[derive(Clone, Debug)]
pub struct Group {
    pub role: String,
    /// That of its first rank.
    pub stack: Stack,
    pub ranks: Vec<Rank>,
    /// More than half of its role are in another.
    pub is_culprit: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Diagnosis {
    pub sentence: String,
    /// The pods that the others wait for, and the container of the first.
    pub culprits: Vec<String>,
    pub container: String,
}

/// The ranks of one role.
#[derive(Debug, Default)]
pub(super) struct RoleStacks {
    /// The largest first.
    pub groups: Vec<Group>,
    pub unread: usize,
}

#[derive(Default)]
pub struct Comparison {
    /// By role and by what the stacks have in common.
    groups: BTreeMap<(String, u64), Group>,
    unread: BTreeMap<String, usize>,
    pods: usize,
    /// A member that has failed and has not been replaced, with its exit code.
    dead: Option<(Rank, Option<i32>)>,
}

impl Rank {
    fn of(pod: &Pod, container: &str) -> Self {
        let [name, node, container] =
            [&pod.meta.name, &pod.node, container].map(|it| excerpt(it, MAX_NAME_BYTES).into());
        Self { index: rank_of(pod), pod: name, local: None, node, container }
    }
}

impl Stack {
    /// What two stacks must share to be alike. A library that polls is at another line each time, and so is Python.
    fn likeness(&self) -> u64 {
        let has_own = self.frames.iter().any(|it| it.origin() == Origin::Own);
        let frames = self.frames.iter().filter(|it| it.origin() != Origin::Python);
        let line = |it: &Frame| (it.origin() == Origin::Own || !has_own).then_some(it.line);
        let frames: Vec<_> = frames.map(|it| (&it.function, &it.file, line(it))).collect();
        fingerprint((frames, self.threads.first().map(|it| (&it.program, &it.state, &it.wait)), self.stopped))
    }
}

impl RoleStacks {
    pub fn size(&self) -> usize {
        self.unread + self.groups.iter().map(|it| it.ranks.len()).sum::<usize>()
    }
}

impl Comparison {
    /// Takes in a pod that is hung.
    pub fn add(&mut self, pod: &Pod) {
        let pool = Membership::of(pod).map(|it| it.pool).filter(|it| !it.is_empty());
        let role = pool.or_else(|| pod.meta.label("jobset.sigs.k8s.io/replicatedjob-name")).unwrap_or_default();
        let role = excerpt(role, 63).into_owned();
        let Details { containers, stacks, unread, .. } = Details::read(pod).unwrap_or_default();
        let count = usize::from(unread) + stacks.iter().map(|it| it.ranks.len()).sum::<usize>();
        let container = pod.containers.iter().find(|it| containers.iter().any(|id| it.status.id.contains(id)));
        let rank = Rank::of(pod, container.map_or("", |it| &it.name));
        self.pods += 1;
        *self.unread.entry(role.clone()).or_default() += usize::from(unread).max((count == 0).into());
        for mut stack in stacks.into_iter().filter(|it| !it.ranks.is_empty()) {
            let locals = std::mem::take(&mut stack.ranks);
            let group = self.groups.entry((role.clone(), stack.likeness()));
            let group =
                group.or_insert_with(|| Group { role: role.clone(), stack, ranks: Vec::new(), is_culprit: false });
            group.ranks.extend(locals.into_iter().map(|it| Rank { local: (count > 1).then_some(it), ..rank.clone() }));
        }
    }

    /// Takes in the first member to have failed.
    pub fn add_dead(&mut self, pod: &Pod) {
        let exits = pod.ordinary().filter_map(|it| Some((it, pod.ending(it)?)));
        let failed = exits.filter(|(_, exit)| exit.code != 0).min_by_key(|(_, exit)| exit.at);
        self.dead = Some((Rank::of(pod, failed.map_or("", |(it, _)| &it.name)), failed.map(|(_, exit)| exit.code)));
    }

    /// The groups, culprits first. None if no stack could be read.
    pub fn conclude(self) -> Option<(Diagnosis, Vec<Group>)> {
        let mut roles = BTreeMap::<_, RoleStacks>::new();
        for ((role, _), mut group) in self.groups {
            group.ranks.sort();
            let unread = self.unread.get(&role).copied().unwrap_or_default();
            roles.entry(role).or_insert_with(|| RoleStacks { unread, groups: Vec::new() }).groups.push(group);
        }
        let mut roles: Vec<_> = Some(roles).filter(|it| !it.is_empty())?.into_values().map(judged).collect();
        roles.sort_by_key(|role| (!role.groups.iter().any(|it| it.is_culprit), Reverse(role.size())));
        let sentence = sentence::of(&roles, self.dead.as_ref(), self.pods == 1);

        let mut groups: Vec<_> = roles.into_iter().flat_map(|role| role.groups).collect();
        // Those that wait for a dead rank may well do so in different places.
        for group in &mut groups {
            group.is_culprit &= self.dead.is_none();
        }
        groups.sort_by_key(|it| (!it.is_culprit, if it.is_culprit { it.ranks.len() } else { 0 }));
        let blamed = groups.iter().filter(|it| it.is_culprit).flat_map(|it| &it.ranks);
        let blamed: Vec<_> = self.dead.iter().map(|(rank, _)| rank).chain(blamed).take(MAX_CULPRITS).collect();
        let mut culprits = Vec::new();
        for rank in &blamed {
            culprits.extend((!culprits.contains(&rank.pod)).then(|| rank.pod.clone()));
        }
        let container = blamed.first().map(|it| it.container.clone()).unwrap_or_default();
        Some((Diagnosis { sentence, culprits, container }, groups))
    }
}

fn judged(mut role: RoleStacks) -> RoleStacks {
    // Beside Python stacks, a rank that has only its threads' states is one that could not be read.
    if role.groups.iter().any(|it| !it.stack.frames.is_empty()) {
        role.unread +=
            role.groups.extract_if(.., |it| it.stack.frames.is_empty()).map(|it| it.ranks.len()).sum::<usize>();
    }
    role.groups.sort_by(|a, b| (Reverse(a.ranks.len()), &a.ranks[0]).cmp(&(Reverse(b.ranks.len()), &b.ranks[0])));
    let has_a_majority = 2 * role.groups[0].ranks.len() > role.size();
    role.groups.iter_mut().skip(1).for_each(|it| it.is_culprit = has_a_majority);
    role
}

/// What `lastcall stacks -o json` prints.
pub fn to_json(groups: &[Group]) -> String {
    let one = |Group { role, stack: Stack { frames, threads, stopped, .. }, ranks, is_culprit }: &Group| {
        let mut pods: Vec<_> = ranks.iter().map(|it| &it.pod).collect();
        pods.dedup();
        let rank = |it: &Rank| json!({"pod": it.pod, "node": it.node, "index": it.index, "localRank": it.local});
        let (role, ranks): (_, Vec<_>) = (Some(role).filter(|it| !it.is_empty()), ranks.iter().map(rank).collect());
        json!({
            "role": role, "culprit": is_culprit, "stopped": stopped, "pods": pods, "ranks": ranks, "frames": frames,
            "threads": threads,
        })
    };
    groups.iter().map(one).collect::<Value>().to_string()
}
