//! What a pod says about itself: which containers matter, and its own settings.

use crate::pod::{Container, Pod, RestartPolicy};
use crate::policy::{Policy, Tuning, parse_bool};
use crate::text::excerpt;

const PREFIX: &str = "lastcall/";
const MAIN: &str = "lastcall/main";
const SIDECARS: &str = "lastcall/sidecars";
const ESSENTIAL: &str = "lastcall/essential";
/// Ours, then those of older tools.
const SIDECAR_LISTS: [&str; 4] = [SIDECARS, "nrmitchi.com/sidecars", "lemonade.com/sidecars", "riskified.com/sidecars"];

/// Followed by a container's name. The value is the ID of the instance to replace.
pub const RESTART_PREFIX: &str = "restart.lastcall/";

pub fn is_understood(key: &[u8]) -> bool {
    key.starts_with(PREFIX.as_bytes())
        || key.starts_with(RESTART_PREFIX.as_bytes())
        || SIDECAR_LISTS.iter().any(|list| list.as_bytes() == key)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Init,
    Main,
    /// Ordinary or native.
    Sidecar {
        essential: bool,
    },
}

pub struct Settings {
    pub tuning: Tuning,
    /// One for each of [`Pod::containers`].
    pub roles: Vec<Role>,
    /// The pod names its mains or its sidecars, so there is no guessing.
    pub declared: bool,
    pub opted_out: bool,
    /// The first thing wrong with the annotations.
    pub complaint: Option<String>,
}

fn names(list: &str) -> impl Iterator<Item = &str> {
    list.split(',').map(str::trim).filter(|name| !name.is_empty())
}

impl Settings {
    pub fn read(pod: &Pod, policy: &Policy) -> Self {
        let declared = pod.annotation(MAIN).or(pod.annotation(SIDECARS)).is_some();
        let mut settings = Self {
            tuning: Tuning { fail_fast: declared || policy.tuning.fail_fast, ..policy.tuning },
            roles: pod.containers.iter().map(|container| role(pod, policy, container)).collect(),
            declared,
            opted_out: false,
            complaint: None,
        };
        settings.complaint = settings.miscast(pod);
        for (key, value) in &pod.annotations {
            let read = match key.strip_prefix(PREFIX) {
                Some("ignore") => parse_bool(value).map(|ignore| settings.opted_out = ignore),
                Some(name) => settings.tuning.set(name, value),
                None => Ok(()),
            };
            if let Err(wanted) = read {
                let complaint = || format!("{key} is \"{}\", but must be {wanted}.", excerpt(value, 80));
                settings.complaint.get_or_insert_with(complaint);
            }
        }
        settings
    }

    fn miscast(&self, pod: &Pod) -> Option<String> {
        let mut mains = names(pod.annotation(MAIN).unwrap_or_default());
        if let Some(stray) = mains.find(|name| pod.ordinary().all(|container| container.name != *name)) {
            let present: Vec<_> = pod.ordinary().map(|container| &*container.name).collect();
            return Some(format!(
                "{MAIN} names \"{}\", which is not an ordinary container. The pod has: {}.",
                excerpt(stray, 80),
                excerpt(&present.join(", "), 300),
            ));
        }
        (!self.roles.contains(&Role::Main)).then(|| format!("No main container is left. Name one in {MAIN}."))
    }
}

fn role(pod: &Pod, policy: &Policy, container: &Container) -> Role {
    let listed_in = |key| pod.annotation(key).map(|list| names(list).any(|name| name == container.name));
    if container.init && !container.is_native_sidecar() {
        return Role::Init;
    }
    let is_sidecar = || {
        container.restart_policy == Some(RestartPolicy::Always)
            || container.kruise_sidecar
            || policy.knows_sidecar(&container.name)
            || SIDECAR_LISTS.into_iter().any(|key| listed_in(key) == Some(true))
    };
    if !container.init && listed_in(MAIN).unwrap_or_else(|| !is_sidecar()) {
        Role::Main
    } else {
        Role::Sidecar { essential: listed_in(ESSENTIAL) == Some(true) }
    }
}
