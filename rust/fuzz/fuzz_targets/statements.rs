//! No statements of a gang's hang may panic the comparing of its stacks.

#![no_main]

use lastcall_core::plan::{Mode, Observer};
use lastcall_core::policy::Policy;
use lastcall_core::store::{Store, Target};
use lastcall_core::time::Time;
use lastcall_core::workload::ENGINES;
use serde_json::{Value, json};

const NOW: i64 = 1_798_564_440_000;

fn rank(number: usize, details: &str) -> Value {
    let mut pod: Value = serde_json::from_str(include_str!("../../../tests/fixtures/released/hung.json")).unwrap();
    let meta = &mut pod["metadata"];
    (meta["name"], meta["uid"]) = (json!(format!("train-{number}")), json!(format!("uid-{number}")));
    meta["annotations"]["batch.kubernetes.io/job-completion-index"] = json!(number.to_string());
    meta["ownerReferences"] =
        json!([{"apiVersion": "batch/v1", "kind": "Job", "name": "train", "uid": "train", "controller": true}]);
    let conditions = pod["status"]["conditions"].as_array_mut().unwrap();
    let at = conditions[0]["lastTransitionTime"].clone();
    conditions
        .push(json!({"type": "lastcall/HangDetails", "status": "True", "lastTransitionTime": at, "message": details}));
    pod
}

// Each line is one rank's `lastcall/HangDetails`.
libfuzzer_sys::fuzz_target!(|text: &str| {
    let pods: Vec<_> = text.lines().take(8).enumerate().map(|(number, details)| rank(number, details)).collect();
    let now = Time::from_millis(NOW);
    let mut store = Store::new(Policy::default(), Mode::Observer(Observer::default()), 1);
    store.add(&serde_json::to_vec(&pods).unwrap(), now).unwrap();
    store.audit(now);
    store.stacks(&Target { engine: ENGINES.first().copied(), name: "train".into() }, now);
});
