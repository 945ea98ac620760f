"""The files that a controller is given, and those that it keeps."""


def test_a_roster_pasted_from_a_web_page_reads_as_a_clean_one(fleet):
    node = fleet.node("ash", listed=False)
    fleet.lines = [f"\xa0ash\xa0 127.0.0.1:{node.port}\xa0# pasted", "\xa0"]
    assert fleet.control("key").stdout == "ash keyed\n"


def test_mixed_line_ends_lose_no_node_and_no_record(fleet):
    for name in ("ash", "birch", "cedar"):
        fleet.node(name)
    fleet.lines = ["{} # first\r{}\r{}\n".format(*fleet.lines)]
    records = (fleet.folder / "nodes").read_text().split()
    (fleet.folder / "nodes").write_text("{} # first\r{} # second\r\n{}\n".format(*records))
    assert sorted(fleet.control("key").stdout.splitlines()) == ["ash keyed", "birch keyed", "cedar keyed"]

    (fleet.folder / "nodes").write_text("{} # first\u2028{}\n{}\n".format(*records))
    assert "nodes, record 2: a form feed, vertical tab or Unicode" in fleet.control("key", check=False).stderr


def test_each_key_server_has_its_own_count_of_revocations(fleet):
    fleet.node("ash")
    fleet.use_key_server()
    fleet.trust += ["--trust", "nodes"]
    fleet.enrol("lost")
    fleet.revoke("lost")
    assert fleet.control("key").stdout == "ash keyed\n"
    kid = fleet.administer("show", "authority")[:8]
    assert [path.name for path in fleet.folder.glob("boss.id.serial*")] == [f"boss.id.serial-{kid}"]

    (fleet.folder / "successor").write_text(fleet.administer("keyserver", "init", "--state", "new"))
    successor = fleet.serve("new", fleet.graphene, "keyserver", "run", "--state", "new")
    fleet.trust = ["--trust", "nodes", "--authority", "successor", "--keyserver", f"127.0.0.1:{successor.port}"]
    assert fleet.control("key").stdout == "ash keyed\n"
