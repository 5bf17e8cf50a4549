//! Compiles a policy file whose keys have been checked.

use std::hash::BuildHasher;
use std::sync::Arc;
use std::time::Duration;

use foldhash::fast::FixedState;
use regex::RegexBuilder;

use super::yaml::{self, Node};
use super::{Condition, Effect, Mistake, Pattern, PolicyFile, Profile, Rule, shape};
use crate::policy::FindingKind;
use crate::policy::pattern::{self, Parsed};
use crate::policy::{Form, Match, PodPolicy, SETTINGS, Selector, parse_switch};
use crate::text::{excerpt, inert};
use crate::time::parse_duration;

const MAX_NAME_BYTES: usize = 63;
/// It has to fit an Event beside the cause.
const MAX_HINT_BYTES: usize = 300;
const MAX_COMPILED_PATTERN_BYTES: usize = 1 << 20;
/// Of the patterns of all rules together.
const MAX_COST: u64 = 64 * pattern::MAX_COST;

/// The reasons, findings and Events that there were when `lastcall/v1` was released. The list cannot grow, as a file
/// that loaded then has to go on loading.
const RESERVED_NAMES: &str = "\
    LongRunning OptedOut Misconfigured Completed DeadlineExceeded InitContainerFailed ContainerFailed OOMKilled \
    InvalidImageName Disrupted SidecarFailed ImagePullFailed CreateContainerFailed StartupCrashLoop Unschedulable \
    StartTimeout Hung PodFailed Unknown \
    Unscheduled Volume Sandbox Image Start NotStarted CrashLoop Outlived SidecarDown NodeLost Finalizer Unfinished \
    DeadRank NoPods \
    TerminationGraceTooLong NodeNotReady VirtualNode NamespaceUnknown SlowStart PhaseOverruled WorkMayRepeat \
    InstallationsOverlap FailureRateLimited FinishRefused FailJobRefused";

type Result<T> = std::result::Result<T, Mistake>;

impl PolicyFile {
    pub fn parse(text: &str, defaults: &PodPolicy) -> Result<Self> {
        let root = yaml::parse(text)?;
        shape::file().check("the file", &root)?;
        let (mut profiles, mut rules, mut cost) = (Vec::<Profile>::new(), Vec::new(), 0);
        for node in root.list("profiles") {
            let name = name(node, profiles.iter().map(|it| &*it.name))?;
            profiles.push(Profile { name, line: node.line, scope: scope(node)?, settings: settings(node, defaults)? });
        }
        for node in root.list("rules") {
            rules.push(Arc::new(rule(node, &rules, &mut cost)?));
        }
        Ok(Self::new(profiles, rules))
    }
}

impl Node {
    fn list(&self, key: &str) -> &[Self] {
        self.get(key).map_or(&[], Self::items)
    }

    /// The error of `parse` says what the text should have been.
    fn parse<T, E: AsRef<str>>(&self, key: &str, parse: impl FnOnce(&str) -> std::result::Result<T, E>) -> Result<T> {
        let text = self.text().unwrap_or_default();
        parse(text).map_err(|wanted| {
            Mistake::at(self.line, format!("{key} is \"{}\", but must be {}", excerpt(text, 80), wanted.as_ref()))
        })
    }

    fn field<T, E: AsRef<str>>(
        &self,
        key: &str,
        parse: impl FnOnce(&str) -> std::result::Result<T, E>,
    ) -> Result<Option<T>> {
        self.get(key).map(|value| value.parse(key, parse)).transpose()
    }
}

fn name<'n>(node: &Node, mut taken: impl Iterator<Item = &'n str>) -> Result<Arc<str>> {
    let name = node.field("name", |name| {
        let is_plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte));
        if !(is_plain && (1..=MAX_NAME_BYTES).contains(&name.len())) {
            return Err(format!("one word of at most {MAX_NAME_BYTES} letters, digits, -, _ and ."));
        }
        if taken.any(|it| it == name) { Err("unique: this is a duplicate".into()) } else { Ok(name.into()) }
    });
    Ok(name?.unwrap_or_default())
}

fn scope(owner: &Node) -> Result<Match> {
    let Some(node) = owner.get("match") else { return Ok(Match::default()) };
    if let Some(empty) = node.get("namespaces").filter(|names| names.items().is_empty()) {
        return Err(Mistake::at(empty.line, "namespaces is empty; leave it out for every namespace"));
    }
    let glob = |text: &str| {
        let can_match = text.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || "-*?[!]".contains(c));
        text.parse().ok().filter(|_| can_match && !text.is_empty()).ok_or("one namespace, or a glob such as ml-*")
    };
    let selector = |text: &str| Selector::parse(text).map_err(|_| "a label selector such as team=ml,tier!=dev");
    Ok(Match {
        namespaces: node.list("namespaces").iter().map(|it| it.parse("namespaces", glob)).collect::<Result<_>>()?,
        namespace_selector: node.field("namespaceSelector", selector)?,
        pod_selector: node.field("podSelector", selector)?.unwrap_or_default(),
    })
}

fn settings(profile: &Node, defaults: &PodPolicy) -> Result<PodPolicy> {
    let mut policy = defaults.clone();
    for setting in SETTINGS {
        let key = setting.key();
        for value in profile.get("settings").map_or(&[][..], |settings| settings.list(&key)) {
            value.parse(&key, |text| match (setting.form, text) {
                (Form::Grace, "false") => setting.set(&mut policy, "off"),
                _ => setting.set(&mut policy, text),
            })?;
        }
    }
    Ok(policy)
}

fn rule(node: &Node, earlier: &[Arc<Rule>], cost: &mut u64) -> Result<Rule> {
    let name = name(node, earlier.iter().map(|it| &*it.name))?;
    node.field("name", |name| {
        let is_reserved = RESERVED_NAMES.split_whitespace().any(|reserved| reserved == name);
        if is_reserved { Err("another: this one is reserved") } else { Ok(()) }
    })?;
    let when = node.get("when").map(|when| conditions(when, earlier, cost)).transpose()?.unwrap_or_default();
    if when.is_empty() {
        return Err(Mistake::at(node.line, format!("the rule {name} has no condition under when")));
    }
    let action = node.get("action").and_then(Node::text);
    if action == Some("fail") && matches!(when.last(), Some(Condition::Finding(FindingKind::GpuSpin))) {
        let why = "GpuSpin can only be warned of, as healthy work can look the same";
        return Err(Mistake::at(node.line, format!("the rule {name} cannot fail a pod: {why}")));
    }
    let retryable = node.field("retryable", parse_switch)?.unwrap_or(true);
    let lasting = node.field("for", |text| parse_duration(text).ok_or("a duration such as 90s or 1h30m"))?;
    let hint = node.field("hint", |text| {
        let line = inert(&text.split_whitespace().collect::<Vec<_>>().join(" ")).into_owned();
        if line.len() <= MAX_HINT_BYTES { Ok(line) } else { Err(format!("at most {MAX_HINT_BYTES} bytes long")) }
    })?;
    Ok(Rule {
        id: FixedState::default().hash_one(format!("{name} {when:?}")),
        name,
        line: node.line,
        scope: scope(node)?,
        when,
        lasting: lasting.unwrap_or(Duration::ZERO),
        effect: match action {
            Some("fail") => Effect::Fail { retryable },
            Some("warn") => Effect::Warn,
            _ => Effect::Wait,
        },
        spares_work: node.field("unlessAtWork", parse_switch)?.unwrap_or(false),
        hint: hint.unwrap_or_default(),
    })
}

/// In the order in which they name the container to blame.
fn conditions(when: &Node, earlier: &[Arc<Rule>], cost: &mut u64) -> Result<Vec<Condition>> {
    let mut pattern = |node, key| pattern(node, key, cost);
    let mut all = Vec::new();
    if let Some(it) = when.get("waiting") {
        let (container, reason) = (pattern(it, "container")?, pattern(it, "reason")?);
        all.push(Condition::Waiting { container, reason, message: pattern(it, "message")? });
    }
    if let Some(it) = when.get("restarts") {
        let count = |text: &str| text.parse().ok().filter(|count| *count > 0).ok_or("a whole number, from 1");
        let at_least = it.field("atLeast", count)?.unwrap_or(i32::MAX);
        all.push(Condition::Restarts { container: pattern(it, "container")?, at_least });
    }
    if let Some(it) = when.get("running") {
        let init = it.get("kind").map(|kind| kind.text() == Some("init"));
        all.push(Condition::Running { container: pattern(it, "container")?, init });
    }
    if let Some(it) = when.get("event") {
        let (reason, message) = (pattern(it, "reason")?, pattern(it, "message")?);
        all.push(Condition::Event { reason, message, not_message: pattern(it, "notMessage")? });
    }
    if let Some(it) = when.get("finding") {
        let warnings = earlier.iter().filter(|rule| rule.effect == Effect::Warn);
        // A later release's finding may have taken a rule's name.
        let known = warnings.map(|it| FindingKind::Rule(it.name.clone())).chain(FindingKind::BUILT_IN.iter().cloned());
        let (known, text): (Vec<_>, _) = (known.collect(), it.text().unwrap_or_default());
        let unknown = || shape::unknown(it.line, "there is no finding", text, known.iter().map(FindingKind::name));
        all.push(Condition::Finding(known.iter().find(|kind| kind.name() == text).ok_or_else(unknown)?.clone()));
    }
    Ok(all)
}

/// A message is matched anywhere, and anything else whole. `cost` is that of the file's patterns so far.
fn pattern(node: &Node, key: &str, cost: &mut u64) -> Result<Pattern> {
    let compile = |text: &str| {
        RegexBuilder::new(text).size_limit(MAX_COMPILED_PATTERN_BYTES).build().map_err(|error| {
            let why = error.to_string();
            format!("a regular expression: {}", why.rsplit("error: ").next().unwrap_or_default())
        })
    };
    let pattern = node.field(key, |text| {
        if text.is_empty() || text.len() > pattern::MAX_BYTES {
            return Err(format!("a regular expression of 1 to {} bytes", pattern::MAX_BYTES));
        }
        let its_cost = Parsed::new(text).map_or(0, |parsed| parsed.cost());
        *cost += its_cost;
        if its_cost > pattern::MAX_COST {
            return Err(pattern::TOO_COSTLY.into());
        } else if *cost > MAX_COST {
            return Err(format!("simpler, as the file's patterns may have {MAX_COST} classes in all"));
        }
        let is_plain = |word: &str| word.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
        if matches!(key, "message" | "notMessage") {
            compile(text).map(Pattern::Regex)
        } else if text.split('|').all(is_plain) {
            Ok(Pattern::OneOf(text.split('|').map(Into::into).collect()))
        } else if let Some(prefix) = text.strip_suffix(".*").filter(|prefix| is_plain(prefix)) {
            Ok(Pattern::Prefix(prefix.into()))
        } else {
            // Alone first, as the brackets around it could make up for its own.
            compile(text).and_then(|_| compile(&format!("^(?:{text})$"))).map(Pattern::Regex)
        }
    });
    Ok(pattern?.unwrap_or(Pattern::Anything))
}
