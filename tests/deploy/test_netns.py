"""The private network on which the other tests stand."""

import socket

import pytest
from support.netns import Network
from support.processes import wait_until

pytestmark = pytest.mark.root


def test_hosts_reach_each_other_only_while_plugged_in():
    interfaces = socket.if_nameindex()
    with Network() as network:
        one, two = network.host("one"), network.host("two")
        with two.inside():
            listener = socket.create_server(("::", 7400), family=socket.AF_INET6, dualstack_ipv6=True)
        with listener:
            wait_until(lambda: one.reaches(two, 7400), "the listener")
            with one.inside():
                socket.create_connection((two.address6, 7400), timeout=30).close()
            two.unplug()
            assert not one.reaches(two, 7400)
            two.plug()
            wait_until(lambda: one.reaches(two, 7400), "the listener")
        assert one.run("ip", "route", "show", "default").stdout == ""
        assert socket.if_nameindex() == interfaces
