"""Nodes that are reached over IPv6, by name, through NAT or from far away."""

import contextlib

import pytest
from support.distance import Way
from support.nodes import WatchedSite, refusal
from support.processes import free_port


class RoutedSite(WatchedSite):
    """`route` is given each running node, and returns the address to record for it."""

    def __init__(self, prefix, folder, route):
        super().__init__(prefix, folder, options=["--refresh", "1s"])
        self.route = route

    def add_node(self):
        node = self.start_node()
        self.hermes("node", "add", node.name, self.route(node), node.token)


def test_a_cluster_works_over_ipv6_alone(prefix, tmp_path):
    def route(node):
        node.address = f"[::1]:{node.port}"
        node.config.write_text(f"listen = {node.address}\n")
        node.reload()
        return node.address

    with RoutedSite(prefix, tmp_path, route) as site:
        site.wait_for_refresh()
        site.assert_signs(site.grant("web", "near", "--from", "::1/128"))
        far = site.grant("web", "far", "--from", "127.0.0.0/8")
        assert "may not connect from [::1]" in refusal(site.ask(site["n1"], key=far))


def test_nodes_are_reached_by_name_and_past_a_dead_address(prefix, tmp_path):
    with RoutedSite(prefix, tmp_path, lambda node: f"127.0.0.1:{free_port()},localhost:{node.port}") as site:
        site.wait_for_refresh()
        site.assert_signs()


@pytest.mark.parametrize("delay", [0, pytest.param(0.1, marks=pytest.mark.slow)])
def test_nodes_work_behind_nat_near_and_far(prefix, tmp_path, delay):
    with contextlib.ExitStack() as stack:

        def route(node):
            way = stack.enter_context(Way(node.port))
            stack.callback(way.shutdown)
            way.delay = delay
            return f"127.0.0.1:{way.server_address[1]}"

        with RoutedSite(prefix, tmp_path, route) as site:
            site.wait_for_refresh()
            site.assert_signs()
