"""The faults, for 3 of 5 nodes with a quorum of 4. Each one shows that it has taken effect, and undoes itself.

A commit may leave out one slow node. So a fault that takes two nodes from the servers lets a refresh pass between them:
the three that remain are then sure to hold the newest sharing."""

import contextlib
import signal
import time

from cluster.runbook import LOST_SEAT, give_new_identity
from support.delay_line import delayed
from support.nodes import PATIENCE
from support.processes import wait_until

DELAY = 0.1
LOSS_PERCENT = 10
JUMP_DAYS = 4000


@contextlib.contextmanager
def together(contexts):
    with contextlib.ExitStack() as stack:
        for context in contexts:
            stack.enter_context(context)
        yield


@contextlib.contextmanager
def dropping(host, condition):
    """The host silently drops the packets that arrive and meet an nftables condition. It must drop some."""
    chain = f'type filter hook input priority 0; iifname "eth0" {condition} counter drop;'
    host.run("nft", "-f", "-", input=f"table ip fault {{\nchain input {{ {chain} }}\n}}")
    yield
    wait_until(lambda: "packets 0 " not in host.run("nft", "list", "ruleset").stdout, "a dropped packet", PATIENCE)
    host.run("nft", "flush", "ruleset")


def deaf_to(host, others):
    return dropping(host, f"ip saddr {{ {', '.join(other.address for other in others)} }}")


def hosts(nodes):
    return [node.host for node in nodes]


def refresh_pauses(run, nodes):
    def failures():
        return sum(node.key_metric("failed_refreshes_total") for node in nodes)

    before = failures()
    wait_until(lambda: failures() > before, "a refresh to fail", PATIENCE)
    run.traffic.go_on()


def partition_between_nodes(run, nodes):
    """The servers reach both sides, and neither side has a quorum."""
    few, many = hosts(nodes[:2]), hosts(nodes[2:])
    with together([*(deaf_to(host, many) for host in few), *(deaf_to(host, few) for host in many)]):
        refresh_pauses(run, nodes)


def partition_with_the_servers(run, nodes):
    """One node and then another end up on the far side, where they hear only each other."""
    near = [run.www, *hosts(nodes[2:])]
    with deaf_to(nodes[0].host, near):
        run.go_on(nodes[1:])
        with deaf_to(nodes[1].host, near):
            refresh_pauses(run, nodes[2:])


def black_hole(run, nodes):
    """A node hears nothing, though what it sends arrives."""
    with dropping(nodes[0].host, ""):
        run.go_on(nodes[1:], refreshes=3)
        assert nodes[0].key_metric("epoch") < run.site.epoch()


def pulled_cable(run, nodes):
    nodes[0].host.unplug()
    run.go_on(nodes[1:], refreshes=3)
    assert nodes[0].key_metric("epoch") < run.site.epoch()
    nodes[0].host.plug()


def packet_loss(run, nodes):
    with together(dropping(host, f"numgen random mod 100 < {LOSS_PERCENT}") for host in [run.www, *hosts(nodes)]):
        run.go_on()


def delay(run, nodes):
    """Each way, between any two machines."""
    with together(delayed(run.site.network, host, DELAY) for host in [run.www, *hosts(nodes)]):
        start = time.monotonic()
        wait_until(lambda: run.www.reaches(nodes[0].host, nodes[0].port), "a connection", PATIENCE)
        assert time.monotonic() - start >= 2 * DELAY
        run.go_on()


def clock_jumps(run, nodes):
    """Two nodes jump ahead and two back, and then return. Whoever coordinates, some node disagrees by years."""
    for offsets in ([JUMP_DAYS, JUMP_DAYS, -JUMP_DAYS, -JUMP_DAYS, 0], [0] * len(nodes)):
        for node, days in zip(nodes, offsets, strict=True):
            node.set_calendar(days)
        wait_until(lambda wanted=offsets: [node.days_ahead() for node in nodes] == wanted, "the dates", PATIENCE)
        run.go_on(nodes)


def full_disks(run, nodes):
    """Shares are overwritten in place, so refresh goes on though every disk is full. Only audit lines are lost."""

    def dropped():
        return sum(node.metric("audit_dropped_lines_total") for node in nodes)

    before = dropped()
    with together(node.full_disk() for node in nodes):
        run.go_on(nodes, refreshes=2)
        wait_until(lambda: dropped() > before, "a lost audit line", PATIENCE)


def full_disk_and_no_share(run, nodes):
    """A node that has lost the key cannot store it again until there is room. Then it asks for an admin."""
    victim = nodes[0]
    run.go_on([victim])  # a node that has just got its identity has no seat key to lose
    victim.kill()
    alarms = victim.output().count(LOST_SEAT)
    for file in (victim.disk / "keys").iterdir():
        file.unlink()
    with victim.full_disk():
        victim.start()
        wait_until(lambda: victim.metric("failed_writes_total") > 0, "a failed write", PATIENCE)
        run.go_on(nodes[1:])
        assert not victim.key_metric("share_held")
    victim.wait_for_log(LOST_SEAT, alarms + 1)
    run.go_on(nodes[1:])
    assert not victim.key_metric("share_held")
    give_new_identity(run.site, victim, victim.disk)
    run.emptied.append(victim.name)


def all_killed(run, nodes):
    """In the middle of a refresh. Any four nodes include three holders, so service must be back before the fifth."""
    step = f"step: {run.random.choice(['proposed', 'assembled', 'prepared'])}"
    with open(nodes[0].log) as log:
        log.read()
        deadline = time.monotonic() + PATIENCE
        while step not in log.read():  # more often than wait_until, which would miss the refresh
            assert time.monotonic() < deadline, f"timed out waiting for {step}"
            time.sleep(0.001)
    with run.traffic.outage():
        for node in nodes:
            node.signal(signal.SIGKILL)
        for node in nodes:
            node.kill()
        run.traffic.wait_for_failures()
        for node in nodes[1:]:
            node.start()
    run.go_on(nodes[1:])
    nodes[0].start()


SPARING_PROCESSES = [
    partition_between_nodes,
    partition_with_the_servers,
    black_hole,
    pulled_cable,
    packet_loss,
    delay,
    clock_jumps,
    full_disks,
]
ENDING_PROCESSES = [full_disk_and_no_share, all_killed]
