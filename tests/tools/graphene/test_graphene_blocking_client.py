"""The blocking client with a key server, as examples/enrolled.c uses it."""

import signal
import subprocess
from pathlib import Path

import pytest
from support.installed import build_against
from support.processes import wait_until


@pytest.fixture(scope="module")
def example(request, prefix, tmp_path_factory):
    """A parameter is a statement to run once the keys are made."""
    text = (prefix / "share/doc/hermes/examples/graphene/enrolled.c").read_text()
    before, after = text.split(made := "check(graphene_keys_new(&keys, &asking));")
    source = tmp_path_factory.mktemp("example") / "enrolled.c"
    source.write_text(before + made + getattr(request, "param", "") + after)
    return build_against(prefix, "hermes-graphene", source, source.with_suffix(""), "-Wall", "-Wextra", "-Werror")


class Client:
    def __init__(self, process):
        self.process = process

    def send(self, line):
        print(line, file=self.process.stdin, flush=True)

    def receive(self):
        return self.process.stdout.readline().strip()

    def ask(self):
        self.send("hello")
        return self.receive()


@pytest.fixture
def server(graphene, keys):
    """It echoes. The request "slow" makes the file "begun", and waits for the file "go"."""
    keys.enrol("alice")
    keys.enrol("shop")
    script = "word=$(cat); [ $word != slow ] || { : >begun; until [ -e go ]; do sleep 0.05; done; }; printf %s $word"
    return graphene.serve("--", "sh", "-c", script)


@pytest.fixture
def client(example, graphene, keys, server, clocks):
    words = [example, "alice.identity", "keys.record", keys.daemon.address, "shop", server.address]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(words, cwd=graphene.folder, env=clocks.env, **pipes) as process:
        client = Client(process)
        assert client.ask() == "shop says: hello"
        yield client
    assert process.returncode == 0


@pytest.mark.parametrize("pause", [{"awake": 75}, {"suspended": 75}, {"suspended": 86400}], ids=str)
def test_a_revocation_is_seen_and_the_new_keys_are_found(client, keys, server, clocks, pause):
    keys.revoke("shop")
    clocks.skip(**pause)
    assert client.ask() == 'failed: the server is not trusted: "shop" is revoked'
    keys.enrol("shop")
    server.stop()
    server.start()
    assert client.ask() == "shop says: hello"


@pytest.mark.parametrize("example", ["check(graphene_keys_refresh(keys));"], indirect=True, ids=["refreshed"])
def test_one_refresh_by_the_program_does_not_keep_a_revoked_server_in_use(client, keys, clocks):
    keys.revoke("shop")
    clocks.skip(awake=75)
    assert client.ask() == 'failed: the server is not trusted: "shop" is revoked'


def test_a_status_is_replaced_before_it_goes_stale(client, keys, clocks):
    keys.revoke("shop")
    for _ in range(3):  # a call waits only briefly for a status that it can do without
        clocks.skip(awake=10)
        answer = client.ask()
    assert "revoked" in answer


def test_without_the_key_server_an_open_link_has_ten_more_minutes(client, keys, clocks):
    keys.daemon.stop()
    for seconds in (15, 60, 180, 180, 180):
        clocks.skip(awake=seconds)
        assert client.ask() == "shop says: hello"
    clocks.skip(awake=46)
    assert client.ask().startswith("failed: cannot tell whether the server is revoked: the key server: cannot connect")
    keys.daemon.start()
    assert client.ask() == "shop says: hello"


def test_a_silent_key_server_holds_up_one_call_and_not_each(client, keys, clocks):
    keys.daemon.signal(signal.SIGSTOP)
    clocks.skip(awake=10)
    for _ in range(60):  # with a wait of a second in each, they would take too long
        client.send("hello")
    client.process.stdin.close()
    client.process.wait(timeout=40)
    assert client.process.stdout.read() == "shop says: hello\n" * 60


@pytest.mark.parametrize("revoked", [False, True])
def test_the_status_is_kept_fresh_while_a_call_waits(graphene, client, keys, clocks, revoked):
    client.send("slow")
    wait_until((graphene.folder / "begun").exists, "the command")
    state = Path(f"/proc/{client.process.pid}/stat")
    wait_until(lambda: state.read_text().split()[2] == "S", "the call to wait")
    if revoked:
        keys.revoke("shop")
    clocks.skip(suspended=700)
    if not revoked:
        (graphene.folder / "go").touch()
    assert client.receive().endswith('"shop" is revoked' if revoked else "shop says: slow")
    (graphene.folder / "go").touch()
