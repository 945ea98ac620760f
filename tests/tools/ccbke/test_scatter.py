"""ccbke scatter, also through relays and a delegate."""

import contextlib
import os
import pty
import random
import re
import select
import signal
import socket
import subprocess

import pytest
from support.processes import run, wait_until

TEXT = "".join(f"line {i} {'x' * (i * 7 % 50)}\n" for i in range(3000))
HANDLERS = ["--handler", "upper=tr a-z A-Z", "--handler", "reverse=rev", "--handler", "copy=cat"]
SMALL = ["--lines", "--block-size", "8000"]
PIPES = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)


def blocks_run(result):
    return {name: int(count) for name, count in re.findall(r"^(\S+) ran (\d+) block", result.stderr, re.MULTILINE)}


def test_several_steps_equal_a_local_run_with_a_rekeying_between(fleet):
    node = fleet.node("a", *HANDLERS)
    result = fleet.control("scatter", "--job", "upper", "--job", "reverse", *SMALL, input=TEXT)
    assert result.stdout == run("sh", "-c", "tr a-z A-Z | rev", input=TEXT).stdout
    assert node.output().count("keyed by boss") == 2


def test_results_are_in_order_when_the_first_block_ends_last(fleet):
    hold = 'x=$(cat); if [ "$x" = 1 ]; then until [ -e seen-4 ]; do sleep 0.01; done; fi; touch seen-$x; echo $x'
    for name in "abc":
        fleet.node(name, "--handler", f"hold={hold}")
    result = fleet.control("scatter", "--job", "hold", "--block-size", "2", input="1\n2\n3\n4\n5\n")
    assert result.stdout == "1\n2\n3\n4\n5\n"
    assert sorted(blocks_run(result)) == ["a", "b", "c"]
    assert sum(blocks_run(result).values()) == 5


def test_binary_and_empty_files_pass_unchanged(fleet):
    for name in "ab":
        fleet.node(name, *HANDLERS)
    for data in (random.Random(1).randbytes(5 * 2**20 + 1), b""):
        (fleet.folder / "input").write_bytes(data)
        result = fleet.control("scatter", "input", "--job", "copy", "--block-size", 2**20, text=False)
        assert result.stdout == data


def start_one_that_dies(fleet):
    """The other node waits for that death, so the doomed one is sure to get a block."""
    fleet.node("doomed", "--handler", "upper=kill -KILL $PPID; touch died")
    fleet.node("steady", "--handler", "upper=until [ -e died ]; do sleep 0.01; done; tr a-z A-Z")


def test_a_killed_nodes_block_moves_if_the_job_is_idempotent(fleet):
    start_one_that_dies(fleet)
    result = fleet.control("scatter", "--job", "upper", "--idempotent", *SMALL, input=TEXT)
    assert result.stdout == TEXT.upper()
    assert "doomed ran 0 blocks; failed: " in result.stderr


def test_otherwise_it_is_not_run_again(fleet):
    start_one_that_dies(fleet)
    result = fleet.control("scatter", "--job", "upper", *SMALL, input=TEXT, check=False)
    assert result.returncode == 1
    assert "failed on doomed, and only --idempotent" in result.stderr
    assert TEXT.upper().startswith(result.stdout)


def until(file):
    return f"until [ -e {file} ]; do sleep 0.05; done"


def test_a_stalled_nodes_block_moves_and_later_steps_do_without_it(fleet):
    stalling = fleet.node("stalling", "--handler", "upper=kill -STOP $PPID; touch stalled")
    fleet.node("steady", "--handler", f"upper={until('stalled')}; tr a-z A-Z", "--handler", "copy=cat")
    try:
        result = fleet.control("scatter", "--job", "upper", "--job", "copy", "--idempotent", *SMALL, input=TEXT)
    finally:
        stalling.signal(signal.SIGCONT)
    assert result.stdout == TEXT.upper()
    assert "stalling ran 0 blocks; has not answered for one that another node finished" in result.stderr


def test_a_late_result_is_dropped_and_its_node_works_again(fleet):
    """The second step cannot end without the late node, whose result for the first step is wrong."""
    late = ["--handler", f"first=touch stalled; {until('second')}; echo late", "--handler", "second=touch back; cat"]
    steady = ["--handler", f"first={until('stalled')}; cat", "--handler", f"second=touch second; {until('back')}; cat"]
    fleet.node("late", *late)
    fleet.node("steady", *steady)
    result = fleet.control("scatter", "--job", "first", "--job", "second", "--idempotent", *SMALL, input=TEXT)
    assert result.stdout == TEXT


def test_a_slow_command_still_counts_when_its_copy_fails(fleet):
    for name in "ab":
        fleet.node(name, "--handler", f"once=mkdir first || {{ touch copied; exit 1; }}; {until('copied')}; cat")
    result = fleet.control("scatter", "--job", "once", "--idempotent", input="text")
    assert result.stdout == "text"
    assert sorted(blocks_run(result).values()) == [0, 1]


def test_a_slow_block_that_is_not_idempotent_is_awaited_and_runs_once(fleet):
    for name in "ab":
        fleet.node(name, "--handler", f"slow=tee -a seen; {until('go')}")
    (fleet.folder / "input").write_text("text")
    with subprocess.Popen(fleet.command("scatter", "input", "--job", "slow"), cwd=fleet.folder, **PIPES) as scatter:
        notice = scatter.stderr.readline()
        (fleet.folder / "go").touch()
        output, _ = scatter.communicate(timeout=60)
    assert re.match(rb"waiting for block 1 on [ab]; with --idempotent", notice)
    assert (scatter.returncode, output, (fleet.folder / "seen").read_bytes()) == (0, b"text", b"text")


def test_a_frozen_node_ends_a_run_that_is_not_idempotent_and_a_slow_one_does_not(fleet):
    """The slow node is first in the roster, so it would be named if it counted as silent."""
    fleet.node("slow", "--handler", "work=tee -a seen; sleep 600")
    frozen = fleet.node("frozen", "--handler", "work=tee -a seen; kill -STOP $PPID")
    words = ["--job", "work", "--block-size", "2", "--node-timeout", "3s"]
    try:
        result = fleet.control("scatter", *words, input="1\n2\n", check=False)
    finally:
        frozen.signal(signal.SIGCONT)
    assert result.returncode == 1
    assert re.search(r"frozen has not answered for the --node-timeout of 3 s. Block [12] may have run", result.stderr)
    assert sorted((fleet.folder / "seen").read_text().split()) == ["1", "2"]


def test_a_handler_and_its_children_end_when_the_controller_has_gone(fleet, clocks):
    os.mkfifo(fleet.folder / "held")
    held = os.open(fleet.folder / "held", os.O_RDONLY | os.O_NONBLOCK)
    fleet.stack.callback(os.close, held)
    fleet.node("a", "--handler", "hang=exec 3>held; sleep 600 & touch begun; wait", env=clocks.env)
    with subprocess.Popen(fleet.command("scatter", "roster", "--job", "hang"), cwd=fleet.folder) as scatter:
        try:
            wait_until((fleet.folder / "begun").exists, "the handler")
        finally:
            scatter.kill()
    fleet.control("key")  # so the node has seen the link end
    clocks.skip(awake=5)
    wait_until(lambda: select.select([held], [], [], 0)[0], "the last writer to close the pipe")


def test_a_node_that_stalls_while_idle_is_given_no_block(fleet, clocks):
    """Each node first runs one block, so the controller has heard the last of all three before any is stopped."""
    meet = f"{until('a.ran')}; {until('b.ran')}; {until('c.ran')}"
    stalling = [fleet.node(name, "--handler", f"copy=touch {name}.ran; {meet}; cat") for name in "abc"][:2]
    with waiting_for_input(fleet, blocks=3, env=clocks.env) as scatter:
        try:
            for node in stalling:
                node.signal(signal.SIGSTOP)
            clocks.skip(awake=2)
            output, _ = scatter.communicate(b"\n3\n4\n", timeout=60)
        finally:
            for node in stalling:
                node.signal(signal.SIGCONT)
    assert (scatter.returncode, output) == (0, b"2\n3\n4\n")


def test_a_silent_node_is_not_waited_for(fleet):
    fleet.node("a", *HANDLERS)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        fleet.lines.append(f"silent 127.0.0.1:{silent.getsockname()[1]}")
        result = fleet.control("scatter", "--job", "upper", "--timeout", "10s", input=TEXT)
    assert result.stdout == TEXT.upper()
    assert "silent ran 0 blocks; failed: the node is being keyed" in result.stderr


def test_failures_name_their_cause(fleet):
    fleet.node("a", *HANDLERS, "--handler", "fail=exit 3", "--handler", "flood=yes", "--handler", "hang=sleep 60")
    causes = {
        "the handler exited with 3": ["--job", "fail"],
        "the handler wrote over 2000 KiB": ["--job", "flood"],
        'the node has no --handler "touch pwned"': ["--job", "touch pwned"],
        "did not answer in time": ["--job", "hang", "--job-timeout", "100ms"],
        "a line is longer than a block of 4 bytes": ["--job", "copy", "--lines", "--block-size", "4"],
        "every node has failed": ["--job", "fail", "--idempotent"],
        "cannot open missing": ["missing", "--job", "copy"],
    }
    for cause, words in causes.items():
        result = fleet.control("scatter", *words, input="one line\n", check=False)
        assert (result.returncode, result.stdout) == (1, "")
        assert cause in result.stderr
    assert not (fleet.folder / "pwned").exists()


def test_a_peer_without_the_controller_role_runs_nothing(fleet):
    (fleet.folder / "peer").write_text(fleet.identity("peer"))
    node = fleet.node("a", *HANDLERS, trust=("--trust", "peer"))
    words = ["send", f"127.0.0.1:{node.port}", "--identity", "peer.id", "--server", "nodes"]
    result = run(fleet.graphene, *words, input="\1\1\0\4copy data", cwd=fleet.folder, check=False)
    assert "does not admit" in result.stderr


@contextlib.contextmanager
def waiting_for_input(fleet, *words, blocks=1, env=None):
    """A scatter whose first blocks have come back, and whose next ends with its input."""
    command = fleet.command("scatter", "--job", "copy", "--block-size", "2", *words)
    with subprocess.Popen(command, cwd=fleet.folder, bufsize=0, env=env, **PIPES) as scatter:
        scatter.stdin.write(b"1\n" * blocks + b"2")
        for _ in range(blocks):
            assert scatter.stdout.read(2) == b"1\n"
        yield scatter


@pytest.mark.slow  # the key server is asked every 10 s
def test_a_revocation_is_seen_while_input_is_awaited(fleet):
    fleet.use_key_server()
    fleet.node("a", *HANDLERS, trust=fleet.enrol("a"))
    serial = fleet.folder / "serial"
    with waiting_for_input(fleet, "--serial-file", serial) as scatter:
        assert not serial.exists()
        fleet.revoke("a")
        wait_until(serial.exists, "the revocation to be seen")
        output, errors = scatter.communicate(timeout=30)
    assert (scatter.returncode, output) == (1, b"")
    assert b'a ran 1 block; failed: "a" is revoked' in errors


def test_an_open_session_ends_with_the_controller_role(fleet):
    node = fleet.node("a", *HANDLERS)
    with waiting_for_input(fleet) as scatter:
        (fleet.folder / "boss.plain").replace(fleet.folder / "controllers")
        node.signal(signal.SIGHUP)
        wait_until(lambda: fleet.control("key", check=False).returncode == 1, "the role to be gone")
        output, _ = scatter.communicate(timeout=30)
    assert (scatter.returncode, output) == (1, b"")


def test_blocks_pass_through_two_relays(fleet):
    ports = {name: fleet.node(name, *HANDLERS, listed=False).port for name in "ab"}
    (fleet.folder / "rack").write_text("".join(f"{name} 127.0.0.1:{port}\n" for name, port in ports.items()))
    rack = fleet.serve("rack", fleet.ccbke, "relay", "rack")
    (fleet.folder / "site").write_text(f"rack 127.0.0.1:{rack.port}\n")
    site = fleet.serve("site", fleet.ccbke, "relay", "site")
    fleet.lines = [f"relay site 127.0.0.1:{site.port}", "relay rack via site", "a via rack", "b via rack"]

    assert sorted(fleet.control("key").stdout.splitlines()) == ["a keyed", "b keyed"]
    assert fleet.control("scatter", "--job", "upper", "--job", "copy", input=TEXT * 30).stdout == TEXT.upper() * 30


def test_a_delegate_is_a_node_whose_handler_scatters(fleet):
    leaf = fleet.node("leaf", *HANDLERS, trust=("--trust", "controllers"), listed=False)
    (fleet.folder / "children").write_text(f"leaf 127.0.0.1:{leaf.port}\n")
    scatter = f"{fleet.ccbke} scatter children --identity middle.id --trust nodes --job upper"
    fleet.node("middle", "--handler", f"upper={scatter}")
    assert fleet.control("scatter", "--job", "upper", input=TEXT, check=False).returncode == 1

    (fleet.folder / "controllers").write_text(run(fleet.ccbke, "record", fleet.folder / "middle.id").stdout)
    leaf.stop()
    leaf.start()
    assert fleet.control("scatter", "--job", "upper", input=TEXT).stdout == TEXT.upper()


def test_a_terminal_shows_progress(fleet):
    fleet.node("a", *HANDLERS)
    (fleet.folder / "input").write_text("abcd")
    command = fleet.command("scatter", "input", "--job", "copy", "--block-size", "2")
    screen, terminal = pty.openpty()
    subprocess.run(command, cwd=fleet.folder, stdout=subprocess.DEVNULL, stderr=terminal, check=True, timeout=60)
    os.close(terminal)
    shown = b""
    with contextlib.suppress(OSError):
        while chunk := os.read(screen, 4096):
            shown += chunk
    os.close(screen)
    assert re.search(rb"copy \[#+ +\] 2/4.*copy \[#+\] 4/4", shown)
