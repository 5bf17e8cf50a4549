"""Fetches programs into .cache, from conda-forge and the distribution. Installs nothing on the machine.

As a script it takes conda package names, and prints the folder that holds their programs.
"""

import asyncio
import contextlib
import fcntl
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

CACHE = Path(__file__).resolve().parents[2] / ".cache"
KUBERNETES_VERSION = os.environ.get("KUBERNETES_VERSION") or "1.34"

_KUBERNETES_PROGRAMS = ("kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubelet", "kubectl")
_NODE_PACKAGES = ("containerd", "runc", "containernetworking-plugins", "busybox-static")
_NODE_PROGRAMS = ("containerd", "ctr", "runc", "busybox")


@contextlib.contextmanager
def _alone():
    """Parallel test workers share the cache."""
    CACHE.mkdir(exist_ok=True)
    with (CACHE / "lock").open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


@_alone()
def conda(*specs):
    prefix = CACHE / "conda" / "+".join(re.sub(r"[^\w.]+", "-", spec).rstrip(".-") for spec in specs)
    if not (prefix / "complete").exists():
        import rattler

        async def install():
            records = await rattler.solve(["conda-forge"], specs, virtual_packages=rattler.VirtualPackage.detect())
            await rattler.install(records, prefix, show_progress=False)

        print(f"Fetching {', '.join(specs)} from conda-forge...", file=sys.stderr)
        asyncio.run(install())
        (prefix / "complete").touch()
    return prefix / "bin"


@_alone()
def debian(*packages, with_dependencies=False):
    """Unpacks packages without installing them, so that no service starts and nothing conflicts.

    The dependencies are those that this machine lacks.
    """
    root = CACHE / "debian" / "+".join(packages)
    if not (root / "complete").exists():
        print(f"Fetching {', '.join(packages)} with apt...", file=sys.stderr)
        state = CACHE / "debian" / "apt"
        for folder in (state / "partial", root):
            folder.mkdir(parents=True, exist_ok=True)
        apt = ["apt-get", "-qq", f"-oDir::State::Lists={state}", f"-oDir::Cache={state}", "-oAPT::Sandbox::User=root"]
        subprocess.run([*apt, "update"], check=True)
        needed = set(packages)
        if with_dependencies:
            plan = subprocess.check_output([*apt, "install", "-s", "--no-install-recommends", *packages], text=True)
            needed |= set(re.findall(r"^Inst (\S+) \(", plan, re.MULTILINE))
        subprocess.run([*apt, "download", *needed], cwd=root, check=True)
        for archive in root.glob("*.deb"):
            subprocess.run(["dpkg-deb", "--extract", archive, root], check=True)
            archive.unlink()
        (root / "complete").touch()
    return root


def libraries(root):
    """The folders of shared libraries in what `debian` has unpacked."""
    return [*root.glob("usr/lib/*-linux-*"), *root.glob("lib/*-linux-*")]


def kubernetes():
    """The folders with its programs. KUBERNETES_BINARIES names one of your own, which is searched first."""
    if own := os.environ.get("KUBERNETES_BINARIES"):
        if missing := [program for program in _KUBERNETES_PROGRAMS if not Path(own, program).exists()]:
            sys.exit(f"KUBERNETES_BINARIES={own} lacks {', '.join(missing)}")
        return [Path(own).resolve(), conda("etcd 3.4.*")]
    version = f"{KUBERNETES_VERSION}.*"
    return [conda(f"kubernetes-server {version}", f"kubernetes-client {version}", "etcd 3.4.*")]


def helm():
    return conda("kubernetes-helm 3.*") / "helm"


def chromium():
    """The program, and the environment that it needs."""
    if own := shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome"):
        return own, os.environ
    root = debian("chromium", "fonts-liberation", with_dependencies=True)
    fonts = root / "fonts.conf"
    sans = '<match><edit name="family" mode="append_last"><string>Liberation Sans</string></edit></match>'
    fonts.write_text(
        f"<fontconfig><dir>{root}/usr/share/fonts</dir><cachedir>{root}/cache</cachedir>{sans}</fontconfig>"
    )
    folders = [*libraries(root), *root.glob("usr/lib/*-linux-*/pulseaudio")]
    environment = {"LD_LIBRARY_PATH": ":".join(map(str, folders)), "FONTCONFIG_FILE": str(fonts)}
    return root / "usr/lib/chromium/chromium", os.environ | environment


def node():
    """The folders with the container runtime's programs, and the one with the CNI plug-ins."""
    if shutil.which("apt-get"):
        root = debian(*_NODE_PACKAGES)
        return [root / "usr/bin", root / "usr/sbin", root / "bin"], next(root.glob("usr/*/cni"))
    if missing := [program for program in _NODE_PROGRAMS if not shutil.which(program)]:
        sys.exit(f"Without apt, please install these yourself (busybox linked statically): {', '.join(missing)}")
    return [], next(conda("cni-plugins").parent.rglob("host-local")).parent


if __name__ == "__main__":
    print(conda(*sys.argv[1:]))
