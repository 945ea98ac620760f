import resource

import pytest
from support.processes import free_port, run

MIB = 1024 * 1024


def cap_resources():
    resource.setrlimit(resource.RLIMIT_AS, (128 * MIB, 128 * MIB))
    resource.setrlimit(resource.RLIMIT_CPU, (2, 2))


def refused(cluster, *words, **options):
    return cluster.refused(*words, preexec_fn=cap_resources, timeout=30, **options)


def sparse_file(path, size):
    with open(path, "wb") as file:
        file.truncate(size)
    return path


def test_key_sizes(folder_only, tmp_path):
    for bits in (2047, 8193, 10**30):
        keygen = ("keygen", "--name", "web", "--threshold", 2, "--bits", bits)
        assert "from 2048 to 8192" in refused(folder_only, *keygen, code=2)

    # Only the size is looked at, so the numbers need not make a key.
    numbers = [0, 2**8192 + 1, 65537, 3, 5, 7, 1, 1, 1]
    description, key = tmp_path / "key.conf", tmp_path / "key.der"
    fields = "".join(f"field{i}=INTEGER:{number:#x}\n" for i, number in enumerate(numbers))
    description.write_text(f"asn1=SEQUENCE:key\n[key]\n{fields}")
    run("openssl", "asn1parse", "-genconf", description, "-noout", "-out", key)
    assert "8193 bits, and Hermes takes 2048 to 8192" in refused(
        folder_only, "split", key, "--name", "web", "--additive"
    )


def test_file_sizes(folder_only, original, tmp_path):
    split = ("split", "--name", "web", "--threshold", 2)
    for path in (sparse_file(tmp_path / "over", MIB + 1), sparse_file(tmp_path / "huge", 8192 * MIB), "/dev/zero"):
        assert "1048576" in refused(folder_only, *split, path)
    (tmp_path / "noise").write_bytes(b"-----BEGIN PRIVATE KEY-----\n" * (MIB // 28))
    assert "no private key" in refused(folder_only, *split, tmp_path / "noise")
    assert "4096" in refused(folder_only, "init", "--passphrase-file", "/dev/zero", home=tmp_path / "new")


def test_nodes_of_a_key(folder_only, original):
    for number in range(33):
        address = f"127.0.0.1:{free_port()}"
        init = ("init", "--state", folder_only.folder / f"n{number}", "--listen", address, "--admin", folder_only.token)
        token = run(folder_only.program("sharesd"), *init).stdout.strip()
        folder_only.hermes("node", "add", f"n{number}", address, token, "--force")
    split = ("split", original, "--name", "web", "--threshold", 2)
    assert "at most 16 nodes" in refused(folder_only, *split)
    assert "at most 32 nodes" in refused(folder_only, *split, "--max-nodes", 32)
    assert "from 16 to 32" in refused(folder_only, *split, "--max-nodes", 33, code=2)


def test_admins_of_a_cluster(folder_only, tmp_path):
    for number in range(62):
        folder_only.hermes("admin", "add", f"m{number}", "--monitor", tmp_path / f"m{number}")
    assert "at most 64 admins" in refused(folder_only, "admin", "add", "last", "--monitor", tmp_path / "last")


@pytest.mark.slow
def test_clients_of_a_key(cluster, key_file, signs, tmp_path):
    for number in range(999):
        last = cluster.grant("web", f"client{number}")
    assert "at most 1000 clients" in refused(cluster, "grant", "web", "over", "--out", tmp_path / "over.key")
    assert signs(last)
