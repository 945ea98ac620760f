"""The manual's recipes for the storage key, with systemd-creds and a software TPM whose boot changes."""

import os

import pytest
from support import debs
from support.processes import Daemon, run, wait_until

from deploy import manual

pytestmark = [pytest.mark.root, pytest.mark.slow]

FOLDER = "/etc/credstore.encrypted"
CREDENTIAL = f"{FOLDER}/sharesd.storage-key"

# systemd picks these keys by itself on a machine that has a TPM, and is not a container. There, the kernel also
# frees what a program leaves in the TPM.
PRELUDE = """
systemd-creds() {
    command systemd-creds --with-key=host+tpm2 --tpm2-device="$TPM2TOOLS_TCTI" "$@"
    local status=$?
    tpm2_flushcontext --transient-object && tpm2_flushcontext --loaded-session && return $status
}
systemctl() { :; }
"""


class Machine:
    def __init__(self, folder):
        tree, socket = debs.unpacked("swtpm", "swtpm-libs", "tpm2-tools"), folder / "tpm"
        self.folder = folder
        self.environment = {
            **os.environ,
            "PATH": f"{tree}/usr/bin:{os.environ['PATH']}",
            "LD_LIBRARY_PATH": ":".join([debs.library_path(tree), *map(str, tree.glob("usr/lib/*/swtpm"))]),
            "TPM2TOOLS_TCTI": f"swtpm:path={socket}",
            "SYSTEMD_CREDENTIAL_SECRET": str(folder / "credential.secret"),
        }
        sockets = ["--server", f"type=unixio,path={socket}", "--ctrl", f"type=unixio,path={socket}.ctrl"]
        command = [tree / "usr/bin/swtpm", "socket", "--tpm2", "--tpmstate", f"dir={folder}", *sockets]
        self.tpm = Daemon([*command, "--flags", "not-need-init,startup-clear"], folder / "log", env=self.environment)

    def start(self):
        self.tpm.start()
        wait_until(lambda: self.shell("tpm2_pcrread sha256:7", check=False).returncode == 0, "the TPM")

    def shell(self, script, check=True):
        """As at a prompt, where a failure stops nothing."""
        script = PRELUDE + script.replace(FOLDER, str(self.folder / "credstore"))
        return run("bash", "-c", script, env=self.environment, check=check)

    def follow(self, heading, edit=lambda script: script, check=True):
        (block,) = manual.section("encryption-at-rest.md", heading)
        self.shell(edit(block.script), check)

    def follow_without_the_option(self):
        self.follow("Encryption at rest", lambda script: script.replace("--tpm2-pcrs=23 ", ""))

    def update_firmware(self):
        """Restarts the TPM, and measures another boot into it."""
        self.tpm.stop()
        self.start()
        self.shell("tpm2_pcrextend " + " ".join(f"{pcr}:sha256={'ab' * 32}" for pcr in range(8)))

    def storage_key(self):
        return self.shell(f"systemd-creds decrypt --name=storage-key {CREDENTIAL} -", check=False).stdout


@pytest.fixture
def machine(tmp_path_factory):
    made = Machine(tmp_path_factory.mktemp("tpm"))
    try:
        made.start()
        yield made
    finally:
        made.tpm.stop()


def test_the_key_outlives_a_firmware_update_and_a_second_run(machine):
    machine.follow("Encryption at rest")
    key = machine.storage_key()
    machine.update_firmware()
    machine.follow("Encryption at rest")
    assert len(key) > 40 and machine.storage_key() == key


def test_a_key_that_is_bound_to_pcr_7_can_be_unbound(machine):
    machine.follow_without_the_option()
    key = machine.storage_key()
    machine.follow("A credential that is bound to PCR 7")
    machine.update_firmware()
    assert len(key) > 40 and machine.storage_key() == key


def test_unbinding_too_late_keeps_the_credential(machine):
    machine.follow_without_the_option()
    before = machine.shell(f"cat {CREDENTIAL}").stdout
    assert machine.storage_key()
    machine.update_firmware()
    assert machine.storage_key() == ""
    machine.follow("A credential that is bound to PCR 7", check=False)
    assert machine.shell(f"cat {CREDENTIAL}").stdout == before
