"""Checks that no folders of the Rust core form a circle, as import-linter does for Python."""

import re
import sys
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

CORE = Path(__file__).parents[1] / "rust/core/src"


def paths_in(module):
    """The `use` statements and the paths from `crate::`, in a file or a folder."""
    files = module.rglob("*.rs") if module.is_dir() else [module.with_suffix(".rs")]
    code = re.sub(r"//.*", "", "".join(file.read_text() for file in files))
    code = re.sub(r"use crate::\{([^;]+)", lambda it: re.sub(r"(^|,)\s*", "; use crate::", it[1]), code)
    return " ".join(re.findall(r"\buse [^;]+|\b(?:crate|super)(?:::\w+)+", code))


def faults(root):
    order = re.findall(r"mod (\w+);", (root / "lib.rs").read_text())
    for place, name in enumerate(order):
        for later in set(re.findall(r"crate::(\w+)", paths_in(root / name))) & set(order[place + 1 :]):
            yield f"{name} uses {later}, which comes after it in lib.rs"
    for folder in filter(Path.is_dir, root.rglob("*")):
        parts = {part.name: paths_in(part) for part in folder.iterdir() if part.is_dir()}
        uses = {name: {it for it in parts.keys() - {name} if re.search(rf"\b{it}\b", parts[name])} for name in parts}
        try:
            TopologicalSorter(uses).prepare()
        except CycleError as error:
            yield f"in {folder.name}, these form a circle: {' -> '.join(reversed(error.args[1]))}"


if __name__ == "__main__":
    sys.exit("\n".join(faults(CORE)) or None)
