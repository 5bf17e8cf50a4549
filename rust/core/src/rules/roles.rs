//! What a pod says about itself: which containers matter, and its own settings.

use std::sync::Arc;

use glob::Pattern;
use smallvec::SmallVec;

use super::Record;
use crate::api::meta::Labels;
use crate::api::pod::{Container, Pod, RestartPolicy};
use crate::policy::{ENABLED, KnownSidecar, Place, PodPolicy, Policy, SETTINGS, SetBy, Setting, parse_switch};
use crate::text::{excerpt, nearest};
use crate::workload::{Owner, has_steps_left};

const PREFIX: &str = "lastcall/";
pub const MAIN: &str = "lastcall/main";
pub const SIDECARS: &str = "lastcall/sidecars";
pub const ESSENTIAL: &str = "lastcall/essential";
const IGNORE: &str = "lastcall/ignore";
const STACKS: &str = "lastcall/stacks";
/// Names the sidecars that lastcall made native.
pub const CONVERTED: &str = "lastcall/converted";
/// The keys that are not settings. The last does no harm as an annotation too.
const OTHER_KEYS: [&str; 8] = [MAIN, SIDECARS, ESSENTIAL, IGNORE, STACKS, CONVERTED, Record::ANNOTATION, ENABLED];
/// What a pod costs to judge grows with the square of this.
pub const MAX_CONTAINERS: usize = 256;
/// Ours, then those of older tools.
const SIDECAR_LISTS: [&str; 4] = [SIDECARS, "nrmitchi.com/sidecars", "lemonade.com/sidecars", "riskified.com/sidecars"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Init,
    Main,
    /// Ordinary or native.
    Sidecar {
        essential: bool,
    },
}

/// The policy, resolved for one pod.
pub struct Resolved {
    pub policy: PodPolicy,
    pub profile: Option<Arc<str>>,
    /// One for each of [`Pod::containers`].
    pub roles: SmallVec<[Role; 16]>,
    /// The pod or its profile names its mains, or the pod its sidecars, so there is no guessing.
    pub declared: bool,
    pub opted_out: bool,
    pub refuses_stacks: bool,
    /// The first thing wrong with the annotations.
    pub complaint: Option<String>,
}

impl Resolved {
    pub fn new(pod: &Pod, namespace: Option<&Labels>, policy: &Policy) -> Self {
        let profile = policy.profile(&Place::of(&pod.meta, namespace));
        let defaults = profile.map_or(&policy.defaults, |profile| &profile.settings);
        let lists = Lists::of(pod, defaults);
        let declared = lists.main.is_some() || pod.meta.annotation(SIDECARS).is_some();
        let mut resolved = Self {
            policy: defaults.clone(),
            profile: profile.map(|profile| profile.name.clone()),
            roles: pod.containers.iter().map(|container| role(&lists, defaults, container)).collect(),
            declared,
            opted_out: false,
            refuses_stacks: false,
            complaint: None,
        };
        resolved.policy.fail_fast |= declared;
        resolved.complaint = (pod.containers.len() > MAX_CONTAINERS)
            .then(|| format!("The pod has more than {MAX_CONTAINERS} containers, which is more than lastcall judges."))
            .or_else(|| resolved.check_names(pod, &lists));
        for (key, value) in &pod.meta.annotations {
            if let Err(complaint) = resolved.take(key, value) {
                resolved.complaint.get_or_insert(complaint);
            }
        }
        if pod.meta.label(IGNORE).is_some_and(|value| parse_switch(value) != Ok(false)) {
            resolved.complaint.get_or_insert_with(|| format!("{IGNORE} is a label here, but must be an annotation."));
        }
        resolved
    }

    fn take(&mut self, key: &str, value: &str) -> Result<(), String> {
        let read = match key.strip_prefix(PREFIX).map(Setting::named) {
            _ if key == IGNORE => parse_switch(value).map(|ignore| self.opted_out = ignore),
            _ if key == STACKS => parse_switch(value).map(|allows| self.refuses_stacks = !allows),
            _ if OTHER_KEYS.contains(&key) => Ok(()),
            Some(Some(setting)) if setting.set_by == SetBy::Pod => setting.set(&mut self.policy, value),
            // Only the first complaint is told, and a pod can have thousands.
            _ if self.complaint.is_some() => Ok(()),
            Some(Some(_)) => return Err(format!("{key} is the operator's to set, and not a pod's.")),
            Some(None) => return Err(unknown_key(key)),
            None if has_misspelt_prefix(key) => return Err(unknown_key(key)),
            None => Ok(()),
        };
        read.map_err(|wanted| format!("{key} is \"{}\", but must be {wanted}.", excerpt(value, 80)))
    }

    fn check_names(&self, pod: &Pod, lists: &Lists) -> Option<String> {
        let stray = |key: &str, list: Option<&Names>, what: &str, fits: fn(&Container) -> bool| {
            let present = || pod.containers.iter().filter(|container| fits(container)).map(|it| &*it.name);
            let list = list?;
            // No two containers have one name.
            if present().filter(|name| list.has(name)).count() == list.0.len() {
                return None;
            }
            let known = Names::new(present());
            let stray = names(pod.meta.annotation(key)?).find(|name| !known.has(name))?;
            Some(format!(
                "{key} names \"{}\", which is not {what}.{} The pod has: {}.",
                excerpt(stray, 80),
                nearest(stray, present())
                    .map(|it| format!(" Did you mean \"{}\"?", excerpt(it, 80)))
                    .unwrap_or_default(),
                excerpt(&present().collect::<Vec<_>>().join(", "), 300),
            ))
        };
        stray(MAIN, lists.main.as_ref(), "an ordinary container", |container| !container.init)
            .or_else(|| stray(ESSENTIAL, lists.essential.as_ref(), "a container", |_| true))
            .or_else(|| {
                (!self.roles.contains(&Role::Main)).then(|| format!("No main container is left. Name one in {MAIN}."))
            })
    }
}

fn keys() -> impl Iterator<Item = String> {
    let settings = SETTINGS.iter().filter(|setting| setting.set_by == SetBy::Pod);
    OTHER_KEYS.into_iter().map(String::from).chain(settings.map(|setting| format!("{PREFIX}{}", setting.name)))
}

/// Such as `lastcall.io/ignore`. Keys with other names under such a prefix are somebody else's.
fn has_misspelt_prefix(key: &str) -> bool {
    key.split_once('/').is_some_and(|(prefix, name)| {
        let label = prefix.split('.').next().unwrap_or_default();
        let is_ours = Setting::named(name).is_some_and(|setting| setting.set_by == SetBy::Pod)
            || OTHER_KEYS.iter().any(|known| known[PREFIX.len()..] == *name);
        is_ours && strsim::damerau_levenshtein(label, "lastcall") <= 1
    })
}

fn unknown_key(key: &str) -> String {
    let (known, name): (Vec<_>, _) = (keys().collect(), key.split_once('/').map_or(key, |(_, name)| name));
    let guess = nearest(name, known.iter().map(|known| &known[PREFIX.len()..]));
    let hint = guess.map(|name| format!(" Did you mean {PREFIX}{name}?")).unwrap_or_default();
    format!("{} is not an annotation that lastcall knows.{hint}", excerpt(key, 120))
}

fn names(list: &str) -> impl Iterator<Item = &str> {
    list.split(',').map(str::trim).filter(|name| !name.is_empty())
}

/// Sorted, as an annotation can hold thousands.
struct Names<'p>(SmallVec<[&'p str; 2]>);

impl<'p> Names<'p> {
    fn new(names: impl Iterator<Item = &'p str>) -> Self {
        let mut names: SmallVec<_> = names.collect();
        names.sort_unstable();
        names.dedup();
        Self(names)
    }

    fn has(&self, name: &str) -> bool {
        self.0.binary_search(&name).is_ok()
    }
}

/// The containers that a pod's annotations name, or else its profile.
struct Lists<'p> {
    main: Option<Names<'p>>,
    essential: Option<Names<'p>>,
    sidecars: Names<'p>,
}

impl<'p> Lists<'p> {
    fn of(pod: &'p Pod, policy: &PodPolicy) -> Self {
        let under = |key| pod.meta.annotation(key).map(names);
        let sidecars = Names::new(SIDECAR_LISTS.into_iter().filter_map(under).flatten());
        // A pod that lists its sidecars has said that all the rest is work. So are a workflow engine's own containers.
        let main_by_profile =
            || matching(&policy.main, pod.ordinary()).filter(|_| sidecars.0.is_empty() && !has_steps_left(pod));
        Self {
            main: under(MAIN).map(Names::new).or_else(main_by_profile),
            essential: under(ESSENTIAL).map(Names::new).or_else(|| matching(&policy.essential, pod.containers.iter())),
            sidecars,
        }
    }
}

/// None if there are none, as a profile is for pods of many shapes.
fn matching<'p>(globs: &[Pattern], containers: impl Iterator<Item = &'p Container<'p>>) -> Option<Names<'p>> {
    let names = containers.map(|it| &*it.name).filter(|name| globs.iter().any(|glob| glob.matches(name)));
    (!globs.is_empty()).then(|| Names::new(names)).filter(|names| !names.0.is_empty())
}

/// Its mains are no guess.
pub fn has_named_mains(pod: &Pod, policy: &PodPolicy) -> bool {
    pod.meta.annotation(MAIN).is_some() || !policy.main.is_empty() && Lists::of(pod, policy).main.is_some()
}

fn role(lists: &Lists, policy: &PodPolicy, container: &Container) -> Role {
    let listed_in = |list: &Option<Names>| list.as_ref().map(|names| names.has(&container.name));
    if container.is_init_step() {
        return Role::Init;
    }
    if !container.init && listed_in(&lists.main).unwrap_or_else(|| !is_named_a_sidecar(lists, policy, container)) {
        Role::Main
    } else {
        Role::Sidecar { essential: listed_in(&lists.essential) == Some(true) }
    }
}

fn is_named_a_sidecar(lists: &Lists, policy: &PodPolicy, container: &Container) -> bool {
    container.restart_policy == Some(RestartPolicy::Always)
        || container.kruise_sidecar
        || is_known_sidecar(policy, container)
        || lists.sidecars.has(&container.name)
}

/// Known to lastcall, or by the operator's globs.
pub fn is_known_sidecar(policy: &PodPolicy, container: &Container) -> bool {
    KnownSidecar::recognise(&container.name, &container.image).is_some()
        || policy.sidecars.iter().any(|glob| glob.matches(&container.name))
}

/// Tells a sidecar that somebody has named as one from a container that `lastcall/main` only leaves out.
pub fn named_sidecars<'p>(pod: &'p Pod, policy: &'p PodPolicy) -> impl Fn(&Container) -> bool + use<'p> {
    let lists = Lists::of(pod, policy);
    move |container| is_named_a_sidecar(&lists, policy, container)
}

pub fn mains<'p>(pod: &'p Pod, policy: &'p PodPolicy) -> impl Iterator<Item = &'p Container<'p>> {
    let lists = Lists::of(pod, policy);
    pod.ordinary().filter(move |container| role(&lists, policy, container) == Role::Main)
}

/// The complaint about an annotation that was put on the owner, and so did not reach the pod.
pub fn misplaced(pod: &Pod, owner: &Owner) -> Option<String> {
    let is_for_pods = |key: &str| key != ENABLED && keys().any(|known| known == key);
    let key = owner.annotation_keys.iter().find(|key| pod.meta.annotation(key).is_none() && is_for_pods(key))?;
    Some(format!(
        "{key} is on the {} itself, but counts only among the annotations of its pod template.",
        owner.engine.kind
    ))
}
