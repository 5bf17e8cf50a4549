"""Builds the wheel and the sdist, and an image that is laid out as the Dockerfile's is."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

from tests.cluster import images

ROOT = Path(__file__).parents[2]
RUNTIME = ROOT / "requirements/runtime.txt"


def build(*command):
    """At low priority, so that a compiler does not starve the tests beside it."""
    environment = os.environ | {"CARGO_TARGET_DIR": str(ROOT / "target")}
    subprocess.run(["nice", *command], cwd=ROOT, env=environment, check=True)


def wheel_and_sdist(folder):
    build("maturin", "build", "--release", "--out", folder)
    build("maturin", "sdist", "--out", folder)
    return next(folder.glob("*.whl")), next(folder.glob("*.tar.gz"))


def assemble_root(root, wheel):
    """This Python, the wheel, its locked dependencies, and the system libraries that they load."""
    prefix, version = root / "usr/local", f"python{sysconfig.get_python_version()}"
    packages = prefix / "lib" / version / "site-packages"
    unneeded = shutil.ignore_patterns(
        "site-packages", "test", "idlelib", "tkinter", "_tkinter*", "config-*", "*.opt-?.pyc"
    )
    shutil.copytree(sysconfig.get_path("stdlib"), packages.parent, ignore=unneeded, ignore_dangling_symlinks=True)
    build(
        "uv", "pip", "install", "--quiet", "--compile-bytecode", "--target", packages, "--requirement", RUNTIME, wheel
    )
    interpreter = Path(sys.executable).resolve()
    (prefix / "bin").mkdir()
    shutil.copy(interpreter, prefix / "bin/python")
    script = (packages / "bin/lastcall").read_text()
    (prefix / "bin/lastcall").write_text("#!/usr/local/bin/python\n" + script[script.index("import sys") :])
    (prefix / "bin/lastcall").chmod(0o755)
    linked = subprocess.run(
        ["ldd", interpreter, *root.rglob("*.so")], text=True, capture_output=True, check=False
    ).stdout
    for library in map(Path, set(re.findall(r"(/\S+) \(0x", linked))):
        home = root / library.parent.relative_to("/") if library.name.startswith("ld-") else prefix / "lib"
        home.mkdir(parents=True, exist_ok=True)
        shutil.copy(library, home)


def load_image(host, name, root):
    """Takes the user and the entry point from the Dockerfile, so that the two cannot drift."""
    dockerfile = (ROOT / "deploy/Dockerfile").read_text()
    user, entry_point = (re.search(pattern, dockerfile)[1] for pattern in (r"\nUSER (.*)", r'\nENTRYPOINT \["(.*)"\]'))
    environment = [
        "PATH=/usr/local/bin",
        "HOME=/nonexistent",
        "LD_LIBRARY_PATH=/usr/local/lib",
        "PYTHONHOME=/usr/local",
    ]
    images.load(host, name, root, User=user, Entrypoint=[entry_point], Env=environment)
