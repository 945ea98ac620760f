"""Each alert fires and clears on the metrics of real nodes, and `hermes status --check` agrees at every step."""

import itertools
import os
import re
import shutil
import textwrap
import time

from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat
from deploy.promtool import MANUAL, NODE_ALERTS, SEVERITIES
from deploy.recording import METRICS_ONLY, Recording, in_step, values_of
from support.nodes import PATIENCE, WatchedSite
from support.paths import BUILD
from support.processes import wait_until
from support.site import KEYS

COVERED = set()
ELSEWHERE = "127.0.0.7"


def raises(*alerts, nodes=3, threshold=2, options=("--refresh", "1h")):
    """Makes a test of a story, which starts with a sound cluster and must end with one."""
    COVERED.update(alerts)

    def decorate(story):
        def test(prefix, tmp_path):
            with WatchedSite(prefix, tmp_path, nodes, threshold, options) as site:
                recording = Recording(site)
                recording.expect(until=in_step if "1s" in options else bool)
                more_rules = story(site, recording)
            assert (recording.seen, recording.firing) == (set(alerts), {})
            recording.play(more_rules or ())

        return test

    return decorate


def test_every_alert_has_a_story():
    assert NODE_ALERTS == COVERED


def test_status_knows_of_all_that_is_critical_and_the_manual_says_what_else():
    assert {SEVERITIES[name] for name in METRICS_ONLY} == {"warning"}
    assert set(re.findall(r"(?m)^\| `Hermes(\w+)` \| \w+ \| no \|", MANUAL.read_text())) == METRICS_ONLY


def start(nodes):
    for node in nodes:
        node.start()


def empty(nodes):
    for node in nodes:
        node.stop()
        shutil.rmtree(node.state / "keys")
    start(nodes)


def next_second():
    now = int(time.time())
    wait_until(lambda: time.time() >= now + 1, "the clock")


def cheap_keys(folder):
    """45 keys for the price of five: each is a pair out of ten primes."""
    made = [rsa.generate_private_key(65537, 2048).private_numbers() for _ in range(5)]
    for number, (p, q) in enumerate(itertools.combinations([prime for key in made for prime in (key.p, key.q)], 2)):
        d, path = pow(65537, -1, (p - 1) * (q - 1)), folder / f"cheap{number}.pem"
        key = rsa.RSAPrivateNumbers(
            p, q, d, d % (p - 1), d % (q - 1), pow(q, -1, p), rsa.RSAPublicNumbers(65537, p * q)
        )
        path.write_bytes(key.private_key().private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()))
        yield path


@raises(
    "NodeDown", "NoSpareNode", "KeyCannotSign", "NoNodeAnswers", "GrantExpiring", "GrantExpired", "NewClientAddress"
)
def test_forty_keys_page_no_more_than_one(site, recording):
    names, files = [f"key{number:02}" for number in range(40)], site.folder / "files"
    for name, key in zip(names, cheap_keys(site.folder), strict=False):
        site.split(key, name)
    grant = ("grant", ",".join(names), "shop")
    site.hermes(*grant, "--allow", "sign", "--out-dir", files)
    recording.expect(5)

    site["n1"].kill()
    recording.expect(NodeDown=1, NoSpareNode=1)
    recording.expect_summary(
        "NoSpareNode", f"Signing stops for 41 key(s) if one more node fails: {' '.join(names[:10])}"
    )
    site["n2"].kill()
    recording.expect(5, NodeDown=2, KeyCannotSign=1)
    site["n3"].kill()
    recording.expect(5, NodeDown=3, KeyCannotSign=1, NoNodeAnswers=1)
    start(site.nodes)
    recording.expect(1)

    site.hermes(*grant, "--expires", "13d")
    recording.expect(2, GrantExpiring=1)
    site.hermes(*grant, "--expires", "2s")
    recording.expect(3, GrantExpired=1)
    recording.expect_summary("GrantExpired", "The grants of 40 key(s) to client shop have expired.", client="shop")
    site.hermes(*grant, "--expires", "never")
    recording.expect(1)

    for source in (None, ELSEWHERE):
        for number, name in enumerate(names):
            assert site.ask(site.nodes[number % 3], key=files / f"{name}.key", source=source) == {"partial": 1}
    recording.expect(2, NewClientAddress=1)
    site.hermes("revoke", "--all", "shop")
    recording.expect(1, until=lambda samples: not values_of(samples, "client_new_address_timestamp_seconds"))


@raises("NodeDown", "NoNodeAnswers", "KeyCannotSign")
def test_nodes_that_all_come_back_empty_page_until_the_key_is_split_again_or_deleted(site, recording):
    for node in site.nodes:
        node.kill()
    recording.expect(NodeDown=3, NoNodeAnswers=1)
    empty(site.nodes)
    recording.expect(1, KeyCannotSign=1)
    recording.expect(180, KeyCannotSign=1)
    recording.expect_summary("KeyCannotSign", "Too few nodes hold 1 key(s), so handshakes fail: web")
    site.hermes("split", site.original, "--name", "web", "--replace")
    site.assert_signs()
    recording.expect(1)

    for node in site.nodes[1:]:
        node.kill()
    recording.expect(NodeDown=2, KeyCannotSign=1)
    site.hermes("delete", "web", "--yes", "--force")
    empty(site.nodes[1:])
    recording.expect(1)
    empty(site.nodes)  # nor does the alert return when the deletion is forgotten
    recording.expect()


@raises("KeyCannotSign")
def test_a_key_that_was_deleted_and_split_again_is_watched_again(site, recording):
    site.hermes("delete", "web", "--yes", "--force")
    recording.expect()
    site.split(site.original)
    recording.expect()
    empty(site.nodes)
    recording.expect(KeyCannotSign=1)
    site.hermes("split", site.original, "--name", "web", "--replace")
    recording.expect(1)
    empty(site.nodes)
    recording.expect(KeyCannotSign=1)
    site.hermes("delete", "web", "--yes", "--force")
    recording.expect(1)


@raises("KeyCannotSign")
def test_the_manuals_rule_ends_the_alert_for_a_key_whose_deletion_no_node_hears_of(site, recording):
    empty(site.nodes)
    recording.expect(KeyCannotSign=1)

    # The rule is loaded for three minutes. The admin's folder forgets the key without a word to the nodes.
    rule = textwrap.dedent(re.search(r"(?ms)^    groups:.*?\n$", MANUAL.read_text())[0]).rstrip()
    path, loaded = site.folder / "forget.yml", 60 * recording.minute
    path.write_text(f"{rule} and on () vector(time()) >= {loaded} < {loaded + 180}\n")
    for copy in (site.home / "keys").iterdir():
        copy.unlink()
    recording.expect(2)
    recording.expect()
    return [path]


@raises("NodeDown", "KeyCannotSign", nodes=5)
def test_a_key_may_move_but_its_last_holder_may_not_die(site, recording):
    site.hermes("reshare", "web", "--nodes", "n1,n2,n3")
    site.split(site.new_key("mail"), "mail", 2, "--nodes", "n1,n2")
    recording.expect()
    site.hermes("reshare", "mail", "--nodes", "n4,n5")
    recording.expect()
    site["n4"].kill()
    recording.expect(NodeDown=1, KeyCannotSign=1)
    site["n5"].kill()
    recording.expect(90, NodeDown=2, KeyCannotSign=1)
    start(site.nodes[3:])
    recording.expect(1)


@raises("NodeDown", "KeyCannotSign", "RefreshStalled")
def test_a_node_that_stops_one_key_and_endangers_another_pages_once(site, recording):
    site.hermes("reshare", "web", "--refresh", "1s")
    site.split(site.new_key("mail"), "mail", None)
    site["n2"].kill()
    wait_until(lambda: site["n1"].key_metric("epoch_age_seconds") > 3, "the refresh to be overdue")
    recording.expect(NodeDown=1, KeyCannotSign=1, RefreshStalled=1)
    site["n2"].start()
    site.hermes("reshare", "web", "--refresh", "1h")
    recording.expect(1)


@raises("NodeDown", "OldSharesAtLarge", "MemberUnseen", nodes=5)
def test_a_cluster_with_nodes_to_spare(site, recording):
    site.hermes("reshare", "web")
    site.wait_for_holders([node.name for node in site.nodes])
    site["n5"].kill()
    recording.expect(NodeDown=1)
    site["n4"].kill()
    recording.expect(NodeDown=2, OldSharesAtLarge=1)
    next_second()
    site.hermes("reshare", "web")
    recording.expect(NodeDown=2, OldSharesAtLarge=1)
    start(site.nodes[3:])
    recording.expect(1)

    site["n5"].start_afresh()
    recording.expect(MemberUnseen=1)
    site.hermes("node", "set", "n5", site["n5"].token)
    site.hermes("node", "forget", "n5")
    recording.expect(1)


@raises("SeatLost", "FaultyPeer", "NodeUnhealthy", "ShareMissing")
def test_a_lost_seat_pages_once(site, recording):
    node = site["n2"]
    site.split(site.new_key("mail"), "mail")
    image = node.snapshot()
    node.start()
    for key in ("web", "mail"):
        site.hermes("reshare", key)
        site.wait_for_holders(["n1", "n2", "n3"], key)
    node.restore(image)
    node.start()
    wait_until(lambda: node.seat_lost("web") and node.seat_lost("mail"), "the seats to be lost", PATIENCE)
    recording.expect(5, SeatLost=1, FaultyPeer=1, NodeUnhealthy=1)
    recording.expect(SeatLost=1, NodeUnhealthy=1, ShareMissing=1)
    node.start_afresh()
    site.hermes("node", "set", "n2", node.token)
    site.hermes("node", "forget", "n2")
    recording.expect(1)


def deal_wrongly(site, fault, value, metric):
    """Until some node has noticed."""
    node = site["n2"]
    node.command[0] = str(BUILD / "bin/wrong_dealer")
    node.restart()
    node.fault(fault).write_text(value)
    series = f'key_member_{metric}{{key="web",node="n2"}}'
    wait_until(lambda: any(series in each.metrics() for each in site.nodes), f"n2 to be {metric}", 3 * PATIENCE)
    node.fault(fault).unlink()
    site.wait_for_refresh()


@raises("WrongDealer", "FaultyPeer", "SuspectedNode", nodes=5, threshold=3, options=("--refresh", "1s"))
def test_a_faulty_node_pages_once_however_many_accuse_it(site, recording):
    deal_wrongly(site, "garble", "1", "suspected")
    recording.expect(until=in_step, SuspectedNode=1)
    site.hermes("reshare", "web")
    recording.expect(1, until=in_step)

    deal_wrongly(site, "cheat", "0x1d", "faulty")
    alarmed = sum(node.metric("alarms_total") > 0 for node in site.nodes)
    recording.expect(5, until=in_step, WrongDealer=1, FaultyPeer=alarmed)
    site.hermes("node", "remove", "n2")
    site.nodes.pop(1).stop()
    recording.expect(until=in_step)


@raises(
    "StorageFailing",
    "NodeUnhealthy",
    "NoSpareNode",
    "ShareMissing",
    "RefreshStalled",
    options=("--refresh", "1s", "--quorum", "2"),
)
def test_a_node_with_a_full_disk_is_left_behind_and_no_longer_counts(site, recording):
    node = site["n1"]
    node.fault("full").touch()

    def left_behind(samples):
        own, second, third = values_of(samples, "key_epoch_timestamp_seconds")
        return own + 3 < second == third and all(values_of(samples, "key_share_held"))

    recording.expect(
        20, until=left_behind, StorageFailing=1, NodeUnhealthy=1, NoSpareNode=1, ShareMissing=1, RefreshStalled=1
    )
    node.fault("full").unlink()
    recording.expect(until=in_step)


@raises("StorageSlow", "NodeUnhealthy")
def test_a_slow_disk(site, recording):
    node = site["n1"]
    node.configure("timeout = 500ms")
    node.restart()
    node.fault("slow").touch()
    site.grant("web", "another")
    recording.expect(StorageSlow=1, NodeUnhealthy=1)
    node.fault("slow").unlink()
    node.restart()
    recording.expect(1)


@raises("Overloaded", "SlowOperations")
def test_more_requests_than_a_node_can_answer(site, recording):
    node = site["n1"]
    site.split(KEYS / "rsa-4096.pem", "large")
    key = site.grant("large")
    node.configure("workers = 1")
    node.restart()
    flood = ("--count", 1100, "--window", 1100, "--sessions", 64)

    def slow_and_shed():
        site.ask(node, *flood, "--patience", "600ms", key=key)
        metrics = node.metrics()
        quick = metrics['operation_duration_seconds_bucket{le="0.25"}'] / metrics["operation_duration_seconds_count"]
        return quick < 0.9 and metrics['shed_total{reason="overload"}'] + metrics['shed_total{reason="deadline"}'] > 0

    wait_until(slow_and_shed, "the node to fall behind", PATIENCE)
    recording.expect(ongoing=True, Overloaded=1, SlowOperations=1)
    recording.expect()


@raises("Denials", "AuditLinesLost", "MemoryNotLocked")
def test_refusals_and_a_node_that_is_set_up_badly(site, recording):
    node, command = site["n1"], site["n1"].command
    for each in site.nodes:
        site.ask(each, "--stranger")
    recording.expect(5, Denials=1)
    recording.expect()

    node.configure("audit = /dev/full")
    without_privilege = ["setpriv", "--bounding-set=-ipc_lock"] if os.geteuid() == 0 else []
    node.command = [*without_privilege, "prlimit", "--memlock=0", *command]
    node.restart()
    site.ask(node)
    wait_until(lambda: node.metric("audit_dropped_lines_total"), "the line to be lost")
    recording.expect(5, AuditLinesLost=1, MemoryNotLocked=1)
    node.command = command
    node.restart()
    recording.expect()


@raises("NewClientAddress", nodes=4)
def test_a_new_address_warns_once_whichever_nodes_it_asks(site, recording):
    def ask(source, *names):
        next_second()
        for name in names:
            assert site.ask(site[name], source=source) == {"partial": 1}

    def warns_of(address):
        recording.expect(55, NewClientAddress=1)
        summary = f"The key file of client www is in use at a new address, and may be stolen: {address}/32"
        recording.expect_summary("NewClientAddress", summary, client="www")
        recording.expect(10)

    ask("127.0.0.1", "n1")
    ask("127.0.0.2", "n2")  # a server may reach each node by another route
    recording.expect()

    ask(ELSEWHERE, "n3")  # one node gives a thief no signature
    recording.expect(65)
    ask(ELSEWHERE, "n4")
    warns_of(ELSEWHERE)

    ask("127.0.0.8", "n1", "n2")
    warns_of("127.0.0.8")
    ask("127.0.0.8", "n3")  # which is no news any more
    site["n1"].restart()
    recording.expect(2)
