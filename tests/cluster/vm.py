"""A second node: Debian's kernel with cgroup v2 alone and systemd for its cgroup driver, under qemu's emulation.

The guest has no disk. It sees this machine's files, read-only, under a layer in memory.
"""

import os
import shutil
import signal
import subprocess

from tests.cluster import images, node, tools
from tests.cluster.seal import NODE_ADDRESS
from tests.support.objects import holds
from tests.support.waiting import eventually

NAME = "vm"

_PACKAGES = ("qemu-system-x86", "kmod", "cpio", "iproute2", "linux-image-amd64")
_MODULES = ("virtio_pci", "virtio_net", "9pnet_virtio", "9p", "overlay", "bridge", "veth")
_HOST_END, _GUEST_END, _POD_NETWORK = "10.246.0.1", "10.246.0.2", "10.245.0.0/16"

_INIT = """#!/bin/busybox sh
/bin/busybox --install -s /bin
for module in /modules/*; do insmod $module; done
mkdir /lower /upper /root-to-be
mount -t 9p -o ro,trans=virtio,cache=loose,msize=524288 machine /lower
mount -t tmpfs tmpfs /upper && mkdir /upper/files /upper/work
mount -t overlay -o lowerdir=/lower,upperdir=/upper/files,workdir=/upper/work overlay /root-to-be
for folder in var/lib var/log {folder}/containerd; do mount -t tmpfs tmpfs /root-to-be/$folder; done
ip link set lo up; ip link set eth0 up; ip address add {guest}/24 dev eth0; ip route add default via {host}
cp /guest.service /root-to-be/etc/systemd/system/
exec switch_root /root-to-be /lib/systemd/systemd --unit=guest.service
"""
_SERVICE = """[Unit]
DefaultDependencies=no
[Service]
Environment=PATH={path} HOME=/root
ExecStart=/bin/sh {folder}/script
Delegate=yes
KillMode=process
TasksMax=infinity
StandardOutput=file:/dev/ttyS0
"""
_NODE = """
echo 1 >/proc/sys/net/ipv4/ip_forward
mount --make-rshared /
containerd --config {folder}/containerd.toml &
until ctr version; do sleep 1; done
for archive in {archives}; do ctr --namespace=k8s.io images import $archive; done
cd {folder}
exec kubelet --config=kubelet.json --kubeconfig=kubeconfig --hostname-override={name} --node-ip={guest}
"""


class Guest:
    """Boots, and runs `script`. Its console is the output of `qemu`."""

    def __init__(self, host, folder, script):
        with host.online():
            self._root = tools.debian(*_PACKAGES, with_dependencies=True)
        self._variables = {
            "PATH": os.pathsep.join(
                [*(str(self._root / it) for it in ("bin", "sbin", "usr/bin", "usr/sbin")), host.path]
            ),
            "LD_LIBRARY_PATH": os.pathsep.join(map(str, tools.libraries(self._root))),
            "QEMU_MODULE_DIR": str(next(self._root.glob("usr/lib/*/qemu"))),
        }
        (kernel,) = self._root.glob("boot/vmlinuz-*")
        (folder / "script").write_text(script)
        self._write_initrd(host, folder, kernel.name.removeprefix("vmlinuz-"))
        for change in ("tuntap add vm mode tap", f"address add {_HOST_END}/24 dev vm", "link set vm up"):
            self._run("ip", *change.split())
        self._run("ip", "route", "add", _POD_NETWORK, "via", _GUEST_END)
        self.qemu = host.start(
            self._root / "usr/bin/qemu-system-x86_64",
            *("-L", self._root / "usr/share/qemu", "-L", self._root / "usr/share/seabios"),
            *("-nodefaults", "-accel", "tcg", "-cpu", "max", "-m", "4G", "-display", "none", "-serial", "stdio"),
            *("-kernel", kernel, "-initrd", folder / "initrd.cpio", "-append", "console=ttyS0 quiet mitigations=off"),
            *("-netdev", "tap,id=link,ifname=vm,script=no,downscript=no", "-device", "virtio-net,netdev=link,romfile="),
            *("-virtfs", "local,path=/,mount_tag=machine,readonly=on,security_model=none,multidevs=remap"),
            environment=self._variables,
        )

    def _run(self, *command, **options):
        return subprocess.run(command, env=self._variables, check=True, stdout=subprocess.PIPE, **options).stdout

    def _write_initrd(self, host, folder, version):
        tree = folder / "initrd"
        for each in (tree / "bin", tree / "modules", folder / "containerd"):
            each.mkdir(parents=True)
        kmod = next(self._root.rglob("bin/kmod"))  # The links to it are absolute.
        self._run("depmod", "-b", self._root, version, executable=kmod)
        steps = self._run(
            "modprobe", "-d", self._root, "-S", version, "--show-depends", "-a", *_MODULES, text=True, executable=kmod
        )
        modules = dict.fromkeys(line.split()[1] for line in steps.splitlines() if line.startswith("insmod"))
        for number, module in enumerate(modules):
            shutil.copy(module, tree / f"modules/{number:02}")
        shutil.copy(host.which("busybox"), tree / "bin")
        (tree / "guest.service").write_text(_SERVICE.format(path=host.path, folder=folder))
        (tree / "init").write_text(_INIT.format(folder=folder, guest=_GUEST_END, host=_HOST_END))
        (tree / "init").chmod(0o755)
        names = "\n".join(str(it.relative_to(tree)) for it in tree.rglob("*")).encode()
        (folder / "initrd.cpio").write_bytes(self._run("cpio", "--quiet", "-o", "-H", "newc", input=names, cwd=tree))

    def freeze(self):
        self.qemu.send(signal.SIGSTOP)

    def thaw(self):
        self.qemu.send(signal.SIGCONT)


def join(cluster, *archives):
    """Returns once the node is Ready, with the usual images and those in `archives`."""
    host, folder = cluster.host, cluster.host.folder / NAME
    folder.mkdir()
    node.write_configuration(folder, cluster.node.cni_plugins, network=_POD_NETWORK, systemd=True)
    cluster.write_kubeconfig(folder / "kubeconfig", server=f"https://{NODE_ADDRESS}")
    host.run("ctr", "--namespace=k8s.io", "images", "export", folder / "basics.tar", images.BUSYBOX, images.PAUSE)
    files = " ".join(map(str, [folder / "basics.tar", *archives]))
    guest = Guest(host, folder, _NODE.format(folder=folder, archives=files, name=NAME, guest=_GUEST_END))
    eventually(lambda: holds(cluster.api.find(f"nodes/{NAME}"), "Ready"), 600, guest.qemu.output)
    return guest
