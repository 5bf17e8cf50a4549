//! Strategies for pods in every state, and for the ways a stream can be split.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select, subsequence};
use proptest::test_runner::{Config, RngSeed};

use crate::build::{Ctr, Pod, exited, pod, running, waiting};

pub fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(0x1a57_ca11), failure_persistence: None, ..Config::default() }
}

fn container(name: &'static str) -> impl Strategy<Value = Ctr> {
    let waits = vec![
        "ContainerCreating",
        "PodInitializing",
        "CrashLoopBackOff",
        "InvalidImageName",
        "ErrImagePull",
        "CreateContainerError",
        "Novel",
    ];
    let exits = (
        select(vec![0, 0, 1, 137, -1]),
        0..900_u64,
        select(vec!["Error", "OOMKilled", "Completed", "ContainerStatusUnknown"]),
    );
    let state = prop_oneof![
        3 => Just(running(name)),
        3 => (exits, any::<String>()).prop_map(move |((code, when, reason), message)| {
            exited(name, code, when).state("reason", reason).state("message", message)
        }),
        2 => (select(waits), "[\"\\\\\n é😀a]{0,20}").prop_map(move |(reason, message)| waiting(name, reason).state("message", message)),
    ];
    (state, 0..16).prop_map(|(container, twist)| match twist {
        0 => container.restarted(4, 50),
        1 => container.spec("restartPolicy", "OnFailure"),
        2 => container.rule("Restart", "In", &[1, -1]),
        3 => container.rule("RestartAllContainers", "NotIn", &[0, 137]),
        _ => container,
    })
}

pub fn any_pod() -> impl Strategy<Value = Pod> {
    let notes = vec![
        ("main", "a"),
        ("main", "a,b"),
        ("sidecars", "b"),
        ("essential", "b,istio-proxy"),
        ("essential", "native"),
        ("fail-fast", "true"),
        ("fail-fast", "false"),
        ("pending-grace", "1m"),
        ("drain", "1m"),
    ];
    let containers =
        (container("a"), container("b"), container("istio-proxy"), container("native"), container("setup"));
    let phase = select(vec!["Running", "Running", "Running", "Pending", "Failed", "Succeeded"]);
    let shape = (0..4_usize, select(vec!["Never", "Never", "OnFailure"]), phase, 0..12);
    (containers, shape, subsequence(notes, 0..3)).prop_map(
        |((a, b, mesh, native, setup), (inits, policy, phase, twist), notes)| {
            let inits = [native.native(), setup].into_iter().take(inits.saturating_sub(1));
            let pod = pod([a, b, mesh]).init(inits).policy(policy).phase(phase);
            let pod = notes.into_iter().fold(pod, |pod, (name, value)| pod.note(name, value));
            match twist {
                0 => pod.deleted(100, 30),
                1 => pod.condition("DisruptionTarget", true, "Evicted", 9),
                2 => pod.condition("PodReadyToStartContainers", false, "", 9),
                _ => pod,
            }
        },
    )
}

/// Its profiles, and its rules.
pub fn any_policy_file() -> impl Strategy<Value = (String, String)> {
    let settings = vec![
        "sidecars: [b]",
        "failFast: true",
        "drain: 0s",
        "imagePullGrace: 0s",
        "startGrace: 0s",
        "pendingGrace: 0s",
        "lostNodeGrace: 0s",
        "failJob: true",
    ];
    let conditions = vec![
        vec!["waiting: {}", "waiting: {reason: .*}", "waiting: {container: istio-proxy|native}"],
        vec!["restarts: {atLeast: 1}"],
        vec!["running: {}", "running: {container: .*}"],
        vec!["event: {}"],
        vec![
            "finding: Unfinished",
            "finding: Outlived",
            "finding: Misconfigured",
            "finding: Image",
            "finding: NodeLost",
        ],
    ];
    let when = subsequence(conditions, 1..3).prop_flat_map(|kinds| kinds.into_iter().map(select).collect::<Vec<_>>());
    let rule = (when, select(vec!["fail", "fail", "fail", "warn", "wait"]), select(vec!["0s", "5m"]));
    (subsequence(settings, 0..5), vec(rule, 1..5)).prop_map(|(settings, rules)| {
        let rules = rules.into_iter().enumerate().map(|(number, (when, action, lasting))| {
            format!("{{name: R{number}, when: {{{}}}, action: {action}, for: {lasting}}}", when.join(", "))
        });
        let profiles = format!("profiles: [{{name: p, settings: {{{}}}}}]\n", settings.join(", "));
        (profiles, format!("rules: [{}]", rules.collect::<Vec<_>>().join(", ")))
    })
}

pub fn cuts() -> impl Strategy<Value = Vec<Index>> {
    vec(any::<Index>(), 0..40)
}

pub fn split<'a>(bytes: &'a [u8], cuts: &[Index]) -> Vec<&'a [u8]> {
    let mut ends: Vec<_> = cuts.iter().map(|cut| cut.index(bytes.len() + 1)).chain([0, bytes.len()]).collect();
    ends.sort_unstable();
    ends.windows(2).map(|pair| &bytes[pair[0]..pair[1]]).collect()
}
