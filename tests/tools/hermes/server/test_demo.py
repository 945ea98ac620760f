"""hermes demo shows the product working, and leaves nothing behind."""

import os
import re
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest
from support.paths import BUILD, SOURCE
from support.processes import accepts, run, wait_until

PAGE = "Hello from Apache"


@pytest.fixture
def scratch():
    """A TMPDIR that any user can write to."""
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)
        yield Path(folder)


def demo(prefix, scratch):
    return ["env", f"TMPDIR={scratch}", str(prefix / "bin/hermes"), "demo"]


def assert_all_gone(output, scratch):
    ports = {int(port) for port in re.findall(r"127\.0\.0\.1:(\d+)", output)}
    assert len(ports) >= 3
    assert not any(map(accepts, ports))
    assert list(scratch.iterdir()) == []


@pytest.mark.parametrize(("options", "key"), [((), "an RSA key"), (("--type", "p256"), "a P-256 key")])
def test_it_fetches_the_page_twice_and_cleans_up(prefix, scratch, options, key):
    output = run(*demo(prefix, scratch), *options).stdout
    assert re.search(f"(?s){key}.*{PAGE}.*Stop node1.*{PAGE}", output)
    assert_all_gone(output, scratch)


@pytest.mark.root
def test_it_needs_neither_root_nor_the_checkout_nor_the_build_folder(prefix, scratch):
    hide = 'mount -t tmpfs tmpfs "$0"; mount -t tmpfs tmpfs "$1"; shift; exec "$@"'
    nobody = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
    output = run(
        "unshare", "--mount", "sh", "-ec", hide, BUILD, SOURCE, *nobody, *demo(prefix, scratch), cwd="/"
    ).stdout
    assert output.count(PAGE) == 2
    assert_all_gone(output, scratch)


def test_an_interrupt_cleans_up(prefix, scratch, tmp_path):
    # With this curl the demo cannot finish before the signal comes.
    (tmp_path / "curl").write_text("#!/bin/sh\nexec sleep 60\n")
    (tmp_path / "curl").chmod(0o755)
    environment = {**os.environ, "PATH": f"{tmp_path}:{os.environ['PATH']}"}
    with subprocess.Popen(
        demo(prefix, scratch), stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, env=environment
    ) as process:
        output = "".join(process.stdout.readline() for _ in range(4))
        process.send_signal(signal.SIGINT)
        output += process.stdout.read()
    assert process.returncode == 1
    assert "interrupted" in output
    assert_all_gone(output, scratch)


def test_keep_leaves_it_running_and_its_suggestions_work(prefix, scratch):
    output = run(*demo(prefix, scratch), "--keep").stdout
    keeper = int(re.search(r"(?m)^  kill (\d+)$", output)[1])
    try:
        suggestions = output.partition("Try:\n")[2].partition("  kill")[0]
        tried = run("sh", "-ec", suggestions).stdout
        assert PAGE in tried and "signed a TLS handshake" in tried
    finally:
        os.kill(keeper, signal.SIGTERM)
    wait_until(lambda: not any(scratch.iterdir()), "the demo to clean up")
    assert_all_gone(output, scratch)
