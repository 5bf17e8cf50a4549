"""Container images made from local files, as no registry is in reach."""

import hashlib
import io
import json
import platform
import shutil
import subprocess
import tarfile

BUSYBOX = "localhost/busybox:1"
DISTROLESS = "localhost/distroless:1"
"""No shell, and its one process ignores SIGTERM, as a PID 1 with no handler does."""
PAUSE = "localhost/pause:1"
ABSENT = "127.0.0.1:1/absent:1"


def load(host, name, root, **config):
    """Imports the folder `root` as an image of one layer."""
    write(archive := host.folder / "image.tar", name, root, **config)
    load_archive(host, archive)
    archive.unlink()


def load_archive(host, archive):
    host.run("ctr", "--namespace=k8s.io", "images", "import", archive)


def write(archive, name, root, **config):
    layer = archive.with_suffix(".layer")
    subprocess.run(["tar", "-C", root, "-cf", layer, "."], check=True)
    with layer.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    documents = {
        "config.json": {
            "architecture": {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()],
            "os": "linux",
            "config": {"Env": ["PATH=/usr/local/bin:/bin"], **config},
            "rootfs": {"type": "layers", "diff_ids": [f"sha256:{digest}"]},
        },
        "manifest.json": [{"Config": "config.json", "RepoTags": [name], "Layers": ["layer.tar"]}],
    }
    with tarfile.open(archive, "w") as tar:
        tar.add(layer, "layer.tar")
        for file_name, document in documents.items():
            data, entry = json.dumps(document).encode(), tarfile.TarInfo(file_name)
            entry.size = len(data)
            tar.addfile(entry, io.BytesIO(data))
    layer.unlink()


def load_basics(host):
    busybox, shell, bare = host.which("busybox"), host.folder / "shell", host.folder / "bare"
    for folder in (shell / "bin", shell / "tmp", bare):
        folder.mkdir(parents=True)
    shutil.copy(busybox, shell / "bin")
    for applet in set(subprocess.check_output([busybox, "--list"], text=True).split()) - {"busybox"}:
        (shell / "bin" / applet).symlink_to("busybox")
    shutil.copy(busybox, bare / "sleep")
    load(host, BUSYBOX, shell)
    load(host, PAUSE, shell, Entrypoint=["sh", "-c", "trap exit TERM; sleep 99999999 & wait"])
    load(host, DISTROLESS, bare, Entrypoint=["/sleep", "99999999"])
