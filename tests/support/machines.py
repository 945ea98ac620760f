"""Throw-away Debian machines: systemd in namespaces of its own, on a private network. Needs root.

A machine sees this one's /usr, /etc and /var through overlays, and writes only to memory. So a test can install
packages, add users and start services as an administrator would. None of this machine's own services starts there.
"""

import contextlib
import fcntl
import hashlib
import os
import pty
import select
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

from support import debs
from support.netns import Namespace, Network
from support.processes import run, wait_until

USER, PASSPHRASE = "alice", "test passphrase"
PATH = "/usr/sbin:/usr/bin"
OVERLAID = ("usr", "etc", "var")

# $1: an empty folder; $2: an image to lay over this machine's files, or nothing.
MAKE_DISK = f"""
mount -t tmpfs -o mode=755 disk "$1"
cd "$1"
for part in {" ".join(OVERLAID)}; do
    mkdir -p upper/$part work/$part root/$part
    mount -t overlay -o "lowerdir=${{2:+$2/$part:}}/$part,upperdir=$1/upper/$part,workdir=$1/work/$part" disk root/$part
done
cd root
mkdir dev media old proc root run sys tmp
chmod 1777 tmp
for link in /bin /sbin /lib*; do cp -P $link .; done
ln -s var/home home
"""

# Nothing that the underlying machine has enabled may start, and what suits only a container goes. A folder that is made
# anew hides the one below it, so a dpkg that runs there meanwhile does not look like an interrupted one here.
CLEAR_SERVICES = """
cd /usr/lib/systemd
rm -rf system/*.wants system-generators/* /etc/systemd/system/* /etc/fstab /etc/apt/apt.conf.d/* /var/lib/man-db
rm -rf /var/lib/dpkg/updates
mkdir system/sysinit.target.wants system/sockets.target.wants /var/lib/dpkg/updates
ln -s ../systemd-journald.service system/sysinit.target.wants
ln -s ../systemd-journald.socket ../systemd-journald-dev-log.socket system/sockets.target.wants
mkdir -p /etc/systemd/journald.conf.d
printf '[Journal]\nStorage=volatile\n' >/etc/systemd/journald.conf.d/test.conf
: >/etc/machine-id
: >/etc/resolv.conf
"""

# The kernel's settings are read-only, and there are no real devices.
BOOT = """
mount --rbind "$1/root" "$1/root"
cd "$1/root"
mount -t proc proc proc
mount --bind -o ro proc/sys proc/sys
mount -t sysfs -o ro sysfs sys
mount -t cgroup2 cgroup2 sys/fs/cgroup
mount -t tmpfs -o mode=755 dev dev
cp -a /dev/null /dev/zero /dev/full /dev/random /dev/urandom /dev/tty dev
mkdir dev/pts
mount -t devpts -o newinstance,ptmxmode=666 devpts dev/pts
ln -s pts/ptmx dev/ptmx
pivot_root . old
umount --lazy /old
mount --make-rshared /
echo "$2" >/etc/hostname
ln -sf /dev/null /etc/systemd/system/dbus.socket
exec env -i container=test setpriv \
    --bounding-set=-sys_module,-sys_time,-sys_boot,-sys_rawio,-syslog,-audit_control,-audit_read \
    /lib/systemd/systemd --unit=multi-user.target
"""

INSTALL = f"""
printf '#!/bin/sh\nexit 101\n' >/usr/sbin/policy-rc.d
chmod +x /usr/sbin/policy-rc.d
echo 'postfix postfix/main_mailer_type select Local only' | debconf-set-selections
apt-get install -y --no-install-recommends --no-download -o Dir::Cache::Archives=/tmp/debs "$@"
rm -rf /usr/sbin/policy-rc.d /etc/systemd/system/* /var/lib/apt/lists/* /var/cache/apt/*.bin
systemctl enable ssh

mkdir -p /var/home
useradd --create-home --shell /bin/bash --password '*' {USER}
echo '{USER} ALL=(ALL) NOPASSWD: ALL' >/etc/sudoers.d/{USER}
sed -i /pam_systemd/d /etc/pam.d/common-session
runuser -u {USER} -- sh -ec 'cd; mkdir .ssh; ssh-keygen -q -t ed25519 -N "" -f .ssh/id_ed25519
    cp .ssh/id_ed25519.pub .ssh/authorized_keys
    echo "* $(cat /etc/ssh/ssh_host_ed25519_key.pub)" >.ssh/known_hosts
    echo "KexAlgorithms curve25519-sha256" >.ssh/config'
"""


def own_cgroup() -> Path:
    mount = run("findmnt", "--types", "cgroup2", "--first-only", "--noheadings", "--output", "TARGET").stdout.strip()
    return Path(mount + Path("/proc/self/cgroup").read_text().rpartition("0::")[2].strip())


class Machine:
    """USER can use sudo, and reach the other machines by name with ssh."""

    def __init__(self, host, folder, image):
        self.host, self.name, self.address, self.folder = host, host.name, host.address, folder
        self._image, self._boot, self.pid = image, None, None
        self._disk = Namespace("mount")
        self._cgroup = Path(tempfile.mkdtemp(prefix="hermes-test-", dir=own_cgroup()))
        self._cgroup.chmod(0o755)

    def make_disk(self):
        self.folder.mkdir(parents=True)
        self._disk.run("sh", "-euc", MAKE_DISK, "sh", self.folder, self._image or "")
        if not self._image:
            self._disk.run("chroot", self.folder / "root", "sh", "-euc", CLEAR_SERVICES)

    def _in_cgroup(self, name, *command) -> list:
        (self._cgroup / name).mkdir(exist_ok=True)
        words = ["sh", "-ec", 'echo 0 >"$0"; exec "$@"', self._cgroup / name / "cgroup.procs", *command]
        return [str(word) for word in words]

    def power_on(self):
        unshare = ["unshare", "--mount", "--pid", "--uts", "--ipc", "--cgroup", "--fork", "--kill-child"]
        boot = ["setpriv", "--pdeathsig", "KILL", *unshare, "sh", "-euc", BOOT, "sh", self.folder, self.name]
        command = self._in_cgroup(".", *self.host.command(*self._disk.command(*boot)))
        self._boot = subprocess.Popen(command, stdin=subprocess.DEVNULL, start_new_session=True)
        children = Path(f"/proc/{self._boot.pid}/task/{self._boot.pid}/children")

        def systemd():
            assert self._boot.poll() is None, f"{self.name} did not boot"
            pid = children.read_text().strip()
            root = Path(f"/proc/{pid}/root")
            return pid and not root.samefile("/") and (root / "run/systemd/private").exists() and pid

        self.pid = int(wait_until(systemd, f"{self.name} to boot", 60))
        self.run("systemctl", "is-system-running", "--wait", check=False)

    def power_off(self):
        """Pulls the plug. The disk stays."""
        if self._boot:
            self._boot.kill()
            self._boot.wait()
            self._boot = self.pid = None
        wait_until(lambda: "populated 0" in (self._cgroup / "cgroup.events").read_text(), f"{self.name} to stop")
        for folder, _, _ in list(os.walk(self._cgroup, topdown=False))[:-1]:
            os.rmdir(folder)

    def close(self):
        self.power_off()
        self._cgroup.rmdir()
        self._disk.close()

    def command(self, *words, user="root") -> list:
        home = "/root" if user == "root" else f"/home/{user}"
        account = ["setpriv", "--reuid", user, "--regid", user, "--init-groups"]
        variables = [f"HOME={home}", f"PATH={PATH}", "LANG=C.UTF-8", "DEBIAN_FRONTEND=noninteractive"]
        inside = ["nsenter", "--target", self.pid, "--all", *account, "env", "-i", "-C", home, *variables]
        return self._in_cgroup("init.scope", *inside, *words)

    def run(self, *words, user="root", **options):
        return run(*self.command(*words, user=user), **{"input": "", **options})

    def shell(self, script, user="root", check=True, timeout=200):
        """Runs commands at a terminal until one fails, and types PASSPHRASE when asked. Returns all their output."""
        command = ["setsid", "--ctty", "--wait", *self.command("bash", "-eo", "pipefail", "-c", script, user=user)]
        keyboard, terminal = pty.openpty()
        process = subprocess.Popen(command, stdin=terminal, stdout=terminal, stderr=terminal)
        os.close(terminal)
        screen, deadline = b"", time.monotonic() + timeout
        with contextlib.suppress(OSError):  # EIO: the last program has closed the terminal
            while select.select([keyboard], [], [], max(0, deadline - time.monotonic()))[0]:
                screen += os.read(keyboard, 65536)
                if screen.endswith(b": ") and b"assphrase for" in screen.rpartition(b"\n")[2]:
                    os.write(keyboard, f"{PASSPHRASE}\n".encode())
        try:
            code = process.wait(max(1, deadline - time.monotonic()))
        except subprocess.TimeoutExpired:
            code = "a timeout"
        os.close(keyboard)
        output = screen.decode(errors="replace").replace("\r", "")
        assert not check or code == 0, f"on {self.name}:\n{script}\nended with {code}:\n{output}\n{self.journal()}"
        return subprocess.CompletedProcess(script, code, output)

    def read(self, path) -> str:
        return self.run("cat", path).stdout

    def write(self, path, contents, user="root"):
        save = 'mkdir -p "$(dirname "$0")"; cat >"$0"'
        self.run("sh", "-ec", save, path, input=contents, text=isinstance(contents, str), user=user)

    def upload(self, files, folder, user="root"):
        for file in files:
            self.write(f"{folder}/{file.name}", file.read_bytes(), user)

    def journal(self, unit=None, lines=30) -> str:
        self.run("journalctl", "--sync")  # what has been logged may still be on its way
        return self.run("journalctl", "--output", "cat", "--lines", lines, *(["--unit", unit] if unit else [])).stdout

    def save_image(self, folder):
        self._disk.run("cp", "-a", self.folder / "upper", folder)


class Machines(contextlib.ExitStack):
    """Machines with the given names, each made and booted when first used: machines["www"]."""

    def __init__(self, folder, image, names, aliases=""):
        super().__init__()
        self.folder, self.image, self._made = folder, image, {}
        network = self.enter_context(Network())
        self._hosts = {name: network.host(name) for name in names}
        self._etc_hosts = f"127.0.0.1 localhost\n{aliases}\n"
        self._etc_hosts += "".join(f"{host.address} {name}\n" for name, host in self._hosts.items())

    def __getitem__(self, name) -> Machine:
        if name not in self._made:
            machine = self._made[name] = Machine(self._hosts[name], self.folder / name, self.image)
            self.callback(machine.close)
            machine.make_disk()
            machine.power_on()
            machine.write("/etc/hosts", self._etc_hosts)
        return self._made[name]


def image_with(*packages) -> Path:
    """What machines lay over this one's files to have the packages installed, with their services off. Cached."""
    packages = ("openssh-server", "sudo", *packages)
    recipe = Path("/var/lib/dpkg/status").read_bytes() + repr((packages, CLEAR_SERVICES, INSTALL)).encode()
    images = debs.CACHE.with_name("images")
    image = images / hashlib.sha256(recipe).hexdigest()[:16]
    images.mkdir(parents=True, exist_ok=True)
    with open(images / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not image.exists():
            with tempfile.TemporaryDirectory(dir=images) as scratch:
                _build_image(Path(scratch), packages).rename(image)
        image.touch()
        for old in images.glob("?" * len(image.name)):
            if old.stat().st_mtime < time.time() - 24 * 3600:
                shutil.rmtree(old)
    return image


def _build_image(scratch, packages) -> Path:
    (scratch / "partial").mkdir()
    download = ["apt-get", "install", "-y", "--no-install-recommends", "--download-only"]
    run(*download, "-o", f"Dir::Cache::Archives={scratch}", "-o", "Debug::NoLocking=1", *packages)
    with Machines(scratch, None, ["debian"]) as machines:
        machine = machines["debian"]
        machine.upload(scratch.glob("*.deb"), "/tmp/debs")
        machine.run("sh", "-euc", INSTALL, "sh", *packages)
        machine.save_image(scratch / "image")
    return scratch / "image"
