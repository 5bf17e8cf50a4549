"""Builds deploy/Dockerfile with buildah, on stand-ins for its base images that are made from this machine's files."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

from tests.cluster import images, tools
from tests.support.distribution import QUICK_BUILD, ROOT, build

NAME = "localhost/lastcall:1"

# What the build's stand-in borrows from this machine: a linker, and the way to the package indexes.
_BORROWED = (
    "/usr/bin",
    "/usr/include",
    "/usr/lib",
    "/usr/libexec",
    "/lib",
    "/etc/alternatives",
    "/etc/ssl",
    "/etc/pip.conf",
)
_VARIABLES = re.compile(r"(?i)PIP_(?!FIND_LINKS)|SSL_|CARGO_(HTTP|REGISTR)|\w+_PROXY$")


def build_into(archive, folder):
    python, rust = folder / "python", folder / "rust"
    _assemble_python(python)
    toolchain = Path(subprocess.check_output(["rustc", "--print=sysroot"], text=True).strip())
    for name in ("cargo/bin", "rustup"):
        (rust / "usr/local" / name).mkdir(parents=True)
    for program in ("cargo", "rustc"):
        (rust / "usr/local/cargo/bin" / program).symlink_to(toolchain / "bin" / program)

    base = [
        "HOME=/root",
        "PATH=/usr/local/bin:/usr/bin:/bin",
        "LD_LIBRARY_PATH=/usr/local/lib",
        "PYTHONHOME=/usr/local",
    ]
    passed = {name: value for name, value in os.environ.items() if _VARIABLES.match(name)} | QUICK_BUILD
    stand_ins = {"RUST": (rust, []), "BASE": (python, base), "BUILD": (python, [*base, *map("=".join, passed.items())])}
    flags = [f"--volume={it}:{it}:ro" for it in (*_BORROWED, toolchain) if Path(it).exists()]
    for name, (root, environment) in stand_ins.items():
        images.write(folder / f"{name}.tar", f"localhost/{name.lower()}:1", root, Env=environment)
        flags.append(f"--build-arg={name}_IMAGE=docker-archive:{folder}/{name}.tar")

    home = tools.debian("buildah", with_dependencies=True)
    (policy := folder / "policy.json").write_text('{"default": [{"type": "insecureAcceptAnything"}]}')
    # It runs itself again with an empty environment, so its libraries go into a loader's cache that only it sees.
    cache, ldconfig = folder / "ld.so.cache", shutil.which("ldconfig", path="/sbin:/usr/sbin")
    build(ldconfig, "-X", "-C", cache, *tools.libraries(home))
    with_cache = ["unshare", "--mount", "sh", "-c", 'mount --bind "$0" /etc/ld.so.cache && exec "$@"', cache]
    storage = [f"--root={folder}/storage", f"--runroot={folder}/run", "--storage-driver=vfs"]
    flags += [f"--signature-policy={policy}", "--isolation=chroot", "--format=docker", "--file=deploy/Dockerfile"]
    buildah = [*with_cache, home / "usr/bin/buildah", *storage]
    build(*buildah, "build", *flags, f"--tag=docker-archive:{archive}:{NAME}", ".")


def _assemble_python(root):
    """As in python:slim: this Python with pip and no bytecode, the libraries that it loads, and a shell."""
    prefix, version = root / "usr/local", f"python{sysconfig.get_python_version()}"
    unneeded = shutil.ignore_patterns("site-packages", "test", "idlelib", "tkinter", "_tkinter*", "config-*", "*.pyc")
    shutil.copytree(
        sysconfig.get_path("stdlib"), prefix / "lib" / version, ignore=unneeded, ignore_dangling_symlinks=True
    )
    build("uv", "pip", "install", "--quiet", "--target", prefix / "lib" / version / "site-packages", "pip")
    for folder in (prefix / "bin", root / "bin", root / "tmp"):
        folder.mkdir()
    interpreter = Path(sys.executable).resolve()
    shutil.copy(interpreter, prefix / "bin/python")
    (prefix / "bin/pip").write_text('#!/bin/sh\nexec python -m pip "$@"\n')
    (prefix / "bin/pip").chmod(0o755)
    shutil.copy("/bin/sh", root / "bin/sh")

    # The wheels that will be installed load a few more than Python does.
    extensions = [
        *root.rglob("*.so"),
        *ROOT.glob("python/lastcall/*.so"),
        *Path(sys.prefix).glob("lib/*/*/uvloop/*.so"),
    ]
    extensions += [
        *Path(sys.prefix).glob("lib/*/*/cryptography/**/*.so"),
        *Path(sys.prefix).glob("lib/*/*/frozenlist/*.so"),
    ]
    linked = subprocess.run(["ldd", interpreter, *extensions], text=True, capture_output=True, check=False).stdout
    for library in map(Path, set(re.findall(r"(/\S+) \(0x", linked))):
        home = root / library.parent.relative_to("/") if library.name.startswith("ld-") else prefix / "lib"
        home.mkdir(parents=True, exist_ok=True)
        shutil.copy(library, home)
