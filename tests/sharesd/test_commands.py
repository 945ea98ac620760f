"""The command line and the configuration file."""

import stat

import pytest
from support.cluster import Cluster
from support.processes import accepts, free_port, run


def sharesd(site, *words):
    return run(site.program("sharesd"), *words, check=False)


def init(site, folder, *options, listen=None):
    listen = listen or f"127.0.0.1:{free_port()}"
    return sharesd(site, "init", "--state", folder, "--listen", listen, "--admin", site.token, *options)


def assert_fails(result, code, text):
    assert (result.returncode, result.stdout) == (code, "") and text in result.stderr, result


def test_init_can_be_repeated_beside_the_running_daemon(shared):
    node = shared["n1"]
    again = init(shared, node.state, listen=node.address)
    assert (again.returncode, again.stdout.strip(), again.stderr) == (0, node.token, "")
    assert sharesd(shared, "token", "--state", node.state).stdout.strip() == node.token


def test_secrets_are_for_their_owner_alone(shared):
    node = shared["n1"]
    for path in [node.state, *node.state.glob("identity.*"), *node.key_files()]:
        assert stat.S_IMODE(path.stat().st_mode) & 0o077 == 0, path


def test_a_folder_stays_with_its_cluster(shared, prefix, tmp_path):
    token = init(shared, tmp_path / "node").stdout
    with Cluster(prefix, tmp_path / "other", nodes=0) as other:
        assert_fails(init(other, tmp_path / "node"), 1, "another cluster")
    assert sharesd(shared, "token", "--state", tmp_path / "node").stdout == token


def test_a_wrong_token_makes_no_folder(shared, tmp_path):
    for token in (shared.token[:-2], shared["n1"].token):
        assert_fails(init(shared, tmp_path / "node", "--admin", token), 1, "--admin")
    assert not (tmp_path / "node").exists()


@pytest.mark.parametrize(
    ("words", "code", "text"),
    [
        (["run"], 2, "--state is required"),
        (["init", "--state", "x"], 2, "--listen and --admin are required"),
        (["init", "--listen", "127.0.0.1"], 2, "--listen"),
        (["init", "--listen", ",".join(f"127.0.0.1:{port}" for port in range(1, 10))], 2, "the limit is 8 addresses"),
        (["run", "--state", "/nonexistent"], 1, "run 'sharesd init'"),
    ],
)
def test_wrong_usage_names_the_cause(shared, words, code, text):
    assert_fails(sharesd(shared, *words), code, text)


def test_a_folder_or_port_in_use_is_refused(shared, tmp_path):
    node = shared["n1"]
    assert_fails(sharesd(shared, "run", "--state", node.state), 1, "another sharesd is using")
    init(shared, tmp_path / "node", listen=node.address)
    assert_fails(sharesd(shared, "run", "--state", tmp_path / "node"), 1, f"{node.address}: Address already in use")


@pytest.mark.root
def test_listening_on_a_public_address_behind_nat_is_explained(shared, tmp_path):
    init(shared, tmp_path / "node", listen="192.0.2.1:7400")
    isolated = ["unshare", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    result = run(*isolated, shared.program("sharesd"), "run", "--state", tmp_path / "node", check=False)
    assert_fails(result, 1, "behind NAT")


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("listen = 127.0.0.1:1\n\nworkers = 257\n", "big.conf:3: workers"),
        ("#" * (1024 * 1024 + 1), "limit"),
    ],
    ids=["workers", "size"],
)
def test_check_refuses_what_is_past_a_limit(shared, tmp_path, text, complaint):
    (tmp_path / "big.conf").write_text(text)
    result = sharesd(shared, "check", "--state", shared["n1"].state, "--config", tmp_path / "big.conf")
    assert_fails(result, 1, complaint)


def test_a_bad_reload_keeps_the_running_configuration(shared):
    node, port = shared["n2"], free_port()
    good = f"{node.config.read_text()}listen = 127.0.0.1:{port}\n"
    line = good.count("\n") + 1
    for bad, complaint in [
        ("timeout = soon", f"{node.config}:{line}: timeout"),
        (f"listen = {shared['n1'].address}", "Address already in use"),
        ("audit = /nonexistent/audit.log", "cannot open the audit log"),
    ]:
        node.config.write_text(f"{good}{bad}\n")
        node.reload("the running configuration stays")
        node.wait_for_log(complaint)
        assert not accepts(port)
        assert shared.ask(node) == {"partial": 1}
    assert node.metric("failed_reloads_total") == 3

    node.config.write_bytes(b"\xef\xbb\xbf" + good.replace("\n", "\r\n").replace(" = ", "\t=\t").encode())
    node.reload()
    assert shared.ask(node, address=f"127.0.0.1:{port}") == {"partial": 1}


def test_secrets_that_everybody_can_read_get_a_warning(shared):
    node = shared["n3"]
    exposed = [node.state / "identity.b", node.key_files()[0]]
    assert "every user can read" not in node.output()
    for path in exposed:
        path.chmod(0o644)
    node.restart()
    for path in exposed:
        node.wait_for_log(f"{path} holds a secret and every user can read it")
