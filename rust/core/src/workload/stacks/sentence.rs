//! Puts the groups of a hung gang into words.

use std::fmt::Write;

use super::details::{Frame, Origin, Stack};
use super::groups::{Group, Rank, RoleStacks};
use crate::text::excerpt;

/// Leaves room for the rest of the evidence in an Event.
const MAX_BYTES: usize = 700;
const MOST_ROLES: usize = 3;
const MOST_GROUPS: usize = 2;
const MOST_RANKS: usize = 2;

/// `is_one_pod` says that a rank's place in its pod is its place in all.
pub(super) fn of(roles: &[RoleStacks], dead: Option<&(Rank, Option<i32>)>, is_one_pod: bool) -> String {
    let mut text = String::new();
    for role in roles.iter().take(MOST_ROLES) {
        let name = if roles.len() > 1 { &role.groups[0].role } else { "" };
        of_a_role(&mut text, role, name, is_one_pod && dead.is_none(), dead.is_none());
    }
    if let Some((rank, code)) = dead {
        let code = code.map(|code| format!(", with exit code {code}")).unwrap_or_default();
        let _ = write!(text, "{} failed before that{code}.", capitalised(&who(rank, false)));
    }
    excerpt(&text, MAX_BYTES).into_owned()
}

fn of_a_role(text: &mut String, role: &RoleStacks, name: &str, is_one_pod: bool, may_be_blameless: bool) {
    let (size, [first, others @ ..]) = (role.size(), &*role.groups) else { return };
    let ranks = if name.is_empty() { "ranks".into() } else { format!("{name} ranks") };
    let (count, wait) = (first.ranks.len(), if first.stack.stopped { "are stopped" } else { "wait" });
    let place = place(&first.stack);
    let _ = match others {
        [] if size == 1 && is_one_pod => write!(text, "It {} in {place}. ", is(first, 1)),
        [] if size == 1 => write!(text, "{}. ", where_it_is(first, None, is_one_pod)),
        [] if role.unread > 0 => write!(text, "{count} of {size} {ranks} {wait} in {place}. "),
        [] if may_be_blameless => {
            write!(text, "All {size} {ranks} {wait} in {place}, so none of them is the culprit. ")
        }
        [] => write!(text, "All {size} {ranks} {wait} in {place}. "),
        [second, ..] if second.is_culprit => write!(text, "{count} of {size} {ranks} {wait} in {place}. "),
        [second, ..] => {
            let first = where_it_is(first, Some(&second.stack), is_one_pod);
            write!(text, "No majority of the {size} {ranks} is in one place, so there is no culprit. {first}. ")
        }
    };
    for group in others.iter().take(MOST_GROUPS) {
        let _ = write!(text, "{}. ", where_it_is(group, Some(&first.stack), is_one_pod));
    }
    let elsewhere = others.iter().skip(MOST_GROUPS).map(|it| it.ranks.len()).sum();
    for (count, what) in [(elsewhere, "more elsewhere"), (role.unread, "could not be read")] {
        if count > 0 {
            let _ = write!(text, "{count} {what}. ");
        }
    }
}

fn is(group: &Group, count: usize) -> &'static str {
    match (count, group.stack.stopped) {
        (1, false) => "is",
        (1, true) => "is stopped",
        (_, false) => "are",
        (_, true) => "are stopped",
    }
}

fn where_it_is(group: &Group, unlike: Option<&Stack>, is_one_pod: bool) -> String {
    let mut names: Vec<_> = group.ranks.iter().take(MOST_RANKS).map(|it| who(it, is_one_pod)).collect();
    names.extend(group.ranks.len().checked_sub(MOST_RANKS).filter(|more| *more > 0).map(|more| format!("{more} more")));
    let last = names.pop().unwrap_or_default();
    let subject = if names.is_empty() { last } else { format!("{} and {last}", names.join(", ")) };
    let mut text = format!("{} {} in {}", capitalised(&subject), is(group, group.ranks.len()), place(&group.stack));
    // The same line, reached another way.
    if let Some(other) = unlike.filter(|other| place(other) == place(&group.stack)) {
        let differs = |it: &&Frame| it.origin() != Origin::Python && !other.frames.contains(it);
        text.extend(group.stack.frames.iter().find(differs).map(|it| format!(", by way of {}", at(&it.function, it))));
    }
    text
}

fn who(Rank { index, pod, local, node, .. }: &Rank, is_one_pod: bool) -> String {
    let on = if node.is_empty() { String::new() } else { format!(" on {node}") };
    match (index, local) {
        (_, Some(local)) if is_one_pod => format!("rank {local} ({pod}{on})"),
        (_, Some(local)) => format!("local rank {local} ({pod}{on})"),
        (Some(index), None) => format!("rank {index} ({pod}{on})"),
        (None, None) => format!("pod {pod}{on}"),
    }
}

fn capitalised(text: &str) -> String {
    text.char_indices().map(|(place, c)| if place == 0 { c.to_ascii_uppercase() } else { c }).collect()
}

fn at(function: &str, Frame { file, line, .. }: &Frame) -> String {
    format!("{} ({}:{line})", excerpt(function, 64), excerpt(file.rsplit('/').next().unwrap_or_default(), 64))
}

/// The work's own innermost line, named for the function of a package that it has called, if that says more.
fn place(stack: &Stack) -> String {
    let frames = &stack.frames;
    let innermost = |origin| frames.iter().position(|it| it.origin() == origin);
    let Some(own) = innermost(Origin::Own).or(innermost(Origin::Package)).or(innermost(Origin::Python)) else {
        let first = stack.threads.first().cloned().unwrap_or_default();
        let wait = if first.wait.is_empty() { format!("state {}", first.state) } else { first.wait };
        return format!("{} ({})", excerpt(&wait, 64), excerpt(&first.program, 64));
    };
    let is_telling =
        |it: &&Frame| !it.function.starts_with(['_', '<']) && !matches!(&*it.function, "wrapper" | "inner");
    let of_a_package = frames[..own].iter().filter(|it| it.origin() == Origin::Package).find(is_telling);
    let called = || frames[..own].last().filter(|_| frames[own].function == "<module>");
    at(&of_a_package.or_else(called).unwrap_or(&frames[own]).function, &frames[own])
}
