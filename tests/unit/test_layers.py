from hack.layers import faults


def test_a_use_of_a_later_module_and_a_circle_of_folders_are_found(tmp_path):
    files = {
        "lib.rs": "mod low; mod high;",
        "low.rs": "use crate::high::Thing;",
        "high/a/mod.rs": "use crate::high::b::Thing; use crate::low;",
        "high/b/mod.rs": "use super::{a, c};",
        "high/c/mod.rs": "// use super::a;",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)

    later, circle = faults(tmp_path)

    assert (later.split(",")[0], set(circle.split(": ")[1].split(" -> "))) == ("low uses high", {"a", "b"})


def test_a_later_module_is_found_within_braces(tmp_path):
    files = {"lib.rs": "mod base; mod low; mod high;", "base.rs": "", "high.rs": ""}
    for name, text in (files | {"low.rs": "use crate::{\n    base,\n    high::Thing,\n};"}).items():
        (tmp_path / name).write_text(text)

    assert [it.split(",")[0] for it in faults(tmp_path)] == ["low uses high"]
