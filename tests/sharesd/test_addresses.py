"""A client that may connect from anywhere is reported when it comes from somewhere new."""

import re

from support.processes import wait_until

HOME, ELSEWHERE = "127.0.0.1", "127.0.0.7"


def sightings(node, kind):
    pattern = rf'client_{kind}_address_timestamp_seconds{{client="(.+?)",credential="\w+",address="(.+?)(?:/32)?"}}'
    return sorted(found.groups() for series in node.metrics() if (found := re.fullmatch(pattern, series)))


def reports(node):
    """Stops the node, so that its log is complete."""
    node.stop()
    return re.findall(r"event=new-address key=(\S+) client=(\S+) from=([\d.]+):\d+ first=(\S+)", node.output())


def stored(node):
    return sum(b"www" in path.read_bytes() for path in node.state.glob("addresses.*")) == 2


def test_a_new_address_is_reported_once_for_all_keys_of_a_credential(watched, tmp_path):
    node = watched["n1"]
    watched.split(watched.new_key("mail"), "mail")
    watched.hermes("grant", "web,mail", "both", "--allow", "sign", "--out-dir", tmp_path / "both")
    pinned = watched.grant("web", "pinned", "--from", "0.0.0.0/0,::/0")
    for source in (HOME, HOME, ELSEWHERE, ELSEWHERE, HOME):
        for key in (tmp_path / "both/mail.key", tmp_path / "both/web.key", pinned):
            assert watched.ask(node, "--count", 3, key=key, source=source) == {"partial": 3}
    watched.ask(node, "--stranger", source="127.0.0.8")
    assert (sightings(node, "first"), sightings(node, "new")) == ([("both", HOME)], [("both", ELSEWHERE)])
    assert reports(node) == [("mail", "both", ELSEWHERE, f"{HOME}/32")]
    assert node.output().count(f"warning: client both asks for key mail from a new address, {ELSEWHERE}:") == 1


def test_a_refused_request_gives_the_address_away_too(watched):
    node = watched["n1"]
    watched.ask(node)
    assert "partial" not in watched.ask(node, "--kind", "decrypt", source=ELSEWHERE)
    assert sightings(node, "new") == [("www", ELSEWHERE)]


def test_a_crash_neither_raises_a_report_nor_makes_a_thief_the_first(watched):
    node = watched["n1"]
    watched.ask(node)
    wait_until(lambda: stored(node), "the first address to be stored")
    node.kill()
    node.start()
    watched.ask(node, source=ELSEWHERE)
    before = {series: value for series, value in node.metrics().items() if series.startswith("client_")}
    node.restart()
    for source in (ELSEWHERE, HOME):
        watched.ask(node, source=source)
    assert len(before) == 2 and before.items() <= node.metrics().items()
    assert reports(node) == [("web", "www", ELSEWHERE, f"{HOME}/32")]


def test_a_thief_with_many_addresses_fills_neither_the_log_nor_the_metrics(watched):
    node = watched["n1"]
    for host in range(1, 31):
        assert watched.ask(node, source=f"127.0.0.{host}") == {"partial": 1}
    assert sightings(node, "first") == [("www", HOME)]
    assert set(sightings(node, "new")) == {("www", "others"), *(("www", f"127.0.0.{host}") for host in range(2, 17))}
    assert 16 <= len(reports(node)) < 20  # those that have no room, once a minute


def test_a_revoked_credential_is_forgotten_and_its_successor_starts_afresh(watched):
    node = watched["n1"]
    for source in (HOME, ELSEWHERE):
        watched.ask(node, source=source)
    watched.hermes("revoke", "web", "www")
    wait_until(lambda: not sightings(node, "first"), "the credential to be forgotten")
    watched.ask(node, key=watched.grant("web", "www"), source="127.0.0.8")
    assert (sightings(node, "first"), sightings(node, "new")) == ([("www", "127.0.0.8")], [])


def test_signing_and_reporting_go_on_while_the_disk_hangs_or_is_full(watched):
    node = watched["n1"]
    node.fault("stall").touch()
    assert watched.ask(node) == {"partial": 1}
    wait_until(node.fault("stalled").exists, "the write to hang")
    assert watched.ask(node, source=ELSEWHERE) == {"partial": 1}
    assert sightings(node, "new") == [("www", ELSEWHERE)]

    node.fault("full").touch()
    node.fault("stall").unlink()
    wait_until(lambda: node.metric("failed_writes_total") > 0, "the write to fail")
    node.fault("full").unlink()
    node.restart()
    assert (sightings(node, "first"), sightings(node, "new")) == ([("www", HOME)], [("www", ELSEWHERE)])


def test_a_node_whose_addresses_are_damaged_says_so_and_signs(watched):
    node = watched["n1"]
    watched.ask(node)
    node.stop()
    for path in node.state.glob("addresses.*"):
        path.write_bytes(path.read_bytes()[:40])
    node.start()
    node.wait_for_log("the next address of each client will count as its first")
    assert node.metric("damaged_files_total") == 1 and watched.ask(node) == {"partial": 1}
    node.restart()
    assert node.metric("damaged_files_total") == 0
