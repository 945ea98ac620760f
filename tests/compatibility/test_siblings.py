"""Graphene, CCBKE and peerbench of an earlier release with the current ones. The earlier one makes the stored files."""

import contextlib

import pytest
from compatibility.earlier import EARLIER, EARLIER_SOURCE
from support.installed import build_against
from support.processes import run
from tools.ccbke.fleet import Fleet
from tools.graphene.site import KeyServer, Site
from tools.peerbench.association import Association, exact, plain_statistics


@pytest.fixture
def stack():
    with contextlib.ExitStack() as made:
        yield made


@pytest.mark.parametrize("options", ["", "--udp", "--policy auth", "--policy chacha20-poly1305,ed25519"])
def test_a_graphene_client_of_one_reaches_a_server_of_the_other(releases, tmp_path, stack, options):
    server_side, client_side = (release / "bin/graphene" for release in releases)
    site = Site(EARLIER / "bin/graphene", tmp_path, stack)
    site.program = server_side
    server = site.serve(f"--echo {options}")
    site.program = client_side
    assert site(f"{site.send(server)} {options}", input="hello").stdout == "hello"


def test_a_key_server_of_one_enrols_and_revokes_for_the_other(releases, tmp_path, stack):
    server_side, client_side = (release / "bin/graphene" for release in releases)
    site = Site(EARLIER / "bin/graphene", tmp_path, stack)
    site("keyserver init --state keys")
    site.program = server_side
    keys = KeyServer(site)
    site.save("alice.token", "keyserver invite --state keys alice")

    site.program = client_side
    record = site(keys.enrolment("alice", "alice")).stdout
    assert site(f"lookup alice {keys.options}").stdout == record
    run(server_side, "keyserver", "revoke", "--state", tmp_path / "keys", "alice")
    site.fails(f"lookup alice {keys.options}", "revoked")


def test_a_ccbke_controller_of_one_keys_nodes_of_both(releases, tmp_path, stack):
    fleet = Fleet(EARLIER, tmp_path, stack)
    for name, release in zip("ab", releases, strict=True):
        fleet.ccbke = release / "bin/ccbke"
        fleet.node(name, "--export", f"tls={name}.psk", "--handler", "upper=tr a-z A-Z")

    result = fleet.control("rekey", "--every", "1ms", "--count", "1", "--label", "tls", "--out-dir", "keys")
    assert sorted(result.stdout.splitlines()) == ["a keyed", "a rekeyed", "b keyed", "b rekeyed"]
    for name in "ab":
        assert (tmp_path / f"{name}.psk").read_text() == (tmp_path / f"keys/{name}.key").read_text()
    text = "line\n" * 100
    assert fleet.control("scatter", "--job", "upper", "--block-size", "20", input=text).stdout == text.upper()


@pytest.mark.parametrize("threshold", [False, True], ids=["exact ranks", "threshold key"])
def test_members_of_both_benchmark_through_a_provider_of_either(releases, tmp_path, stack, threshold):
    programs = [release / "bin/peerbench" for release in releases]
    association = Association(EARLIER / "bin/peerbench", tmp_path, stack, exact_ranks=False)  # it knows no other kind
    members = association.enrol(8)
    if threshold:
        association.authority("deal")
        association.provider("load", association.roll)
    association.define("margin", "--group-size", 8, *["--threshold-key"] * threshold)
    association.serve()
    for member in members:
        member.register("margin")
    periods = {"2024-Q1": [f"{n * n}.25" for n in range(8)], "2024-Q2": [f"{3 - n}.5" for n in range(8)]}
    association.compute(members, "margin", "2024-Q1", periods["2024-Q1"])

    assert association.daemon.stop() == 0
    association.program = programs[0]
    association.serve()
    for number, member in enumerate(members):
        association.program = programs[number % 2]
        consent = [] if association.program.is_relative_to(EARLIER) else ["--accept-exact-ranks"]
        member.start(f"period,margin\n2024-Q2,{periods['2024-Q2'][number]}\n", *consent)
    for member in members:
        member.finish()
    expected = [dict(list(plain_statistics(values).items())[: 2 if threshold else None]) for values in periods.values()]
    for association.program in programs:
        assert list(map(exact, members[0].periods("margin"))) == expected


@pytest.mark.parametrize(
    "library, source, words",
    [("graphene", "examples/hello.c", "the server says: welcome"), ("ccbke", "examples/greet.c", "ash says hello")],
)
def test_an_earlier_example_builds_against_the_current_library(prefix, tmp_path, library, source, words):
    program = build_against(prefix, f"hermes-{library}", EARLIER_SOURCE / library / source, tmp_path / "example")
    assert words in run(program).stdout
