use lastcall_core::wire::yaml_to_json;
use serde_json::{Value, json};

fn read(text: &str) -> Value {
    serde_json::from_slice(&yaml_to_json(text.as_bytes()).unwrap()).unwrap()
}

#[test]
fn only_plain_scalars_have_types() {
    assert_eq!(
        read("[3, -9, +1, '3', !!str 3, 010, 0.5, 1e3, yes, 'no', ~, \"a\\nb\", {1: , true: a}]"),
        json!([3, -9, 1, "3", "3", "010", "0.5", "1e3", true, "no", null, "a\nb", {"1": null, "true": "a"}])
    );
}

#[test]
fn a_mapping_s_own_keys_win_and_then_the_first_that_it_merges() {
    let text =
        "- &a {x: 1, y: 1}\n- &b {x: 2, z: 2, w: 2}\n- {y: 3, <<: [*a, *b], w: ~}\n- &c {<<: *a, k: 1, k: 2}\n- *c";
    let last = json!({"x": 1, "y": 1, "k": 2});
    assert_eq!(read(text).as_array().unwrap()[2..], [json!({"x": 1, "y": 3, "z": 2, "w": null}), last.clone(), last]);
}

#[test]
fn what_has_no_json_is_refused() {
    for (text, complaint) in [
        ("a: {<<: 3}", "a merge of what is no mapping at line 1"),
        ("a: 1\n[b]: 2", "a key that is not text at line 2"),
        ("a: 1\0\nb: 2", "binary"),
        ("# nothing\n---\n", "empty"),
    ] {
        assert!(yaml_to_json(text.as_bytes()).unwrap_err().contains(complaint), "{text}");
    }
}
