"""The clients, languages and tools of docs/programs.md. One that fails must work with the original key."""

import re
import shutil
from pathlib import Path

import pytest
from support.paths import SOURCE
from support.processes import run

pytestmark = pytest.mark.root

TAKEN_APART = "is split among nodes: this program asked for its private numbers"
TURNED_AWAY = "needs the whole private key, so it cannot use a Hermes key file"

UNSIGNED_XML = """<letter><Signature xmlns="http://www.w3.org/2000/09/xmldsig#"><SignedInfo>
<CanonicalizationMethod Algorithm="http://www.w3.org/2001/10/xml-exc-c14n#"/>
<SignatureMethod Algorithm="http://www.w3.org/2001/04/xmldsig-more#rsa-sha256"/>
<Reference URI=""><Transforms><Transform Algorithm="http://www.w3.org/2000/09/xmldsig#enveloped-signature"/>
</Transforms><DigestMethod Algorithm="http://www.w3.org/2001/04/xmlenc#sha256"/><DigestValue/></Reference>
</SignedInfo><SignatureValue/></Signature></letter>"""

MAIL = "From: a@example.org\r\nTo: b@example.org\r\nDate: Thu, 1 Jan 2026 00:00:00 +0000\r\n\r\nHello\r\n"


@pytest.fixture
def refusal(shared_site, machine):
    """Runs a command that reads the file `key`, and returns its complaint about a key file that may do all."""

    def attempt(*command, site=shared_site, **options):
        key = machine.folder / "key"
        key.touch(0o600)
        shutil.copyfile(site.original, key)
        machine.run(*command, **options)
        shutil.copyfile(site.key_for("sign,decrypt" if site is shared_site else "sign"), key)
        result = machine.run(*command, check=False, **options)
        assert result.returncode > 0 and result.returncode not in range(129, 160), "it succeeded, or died of a signal"
        assert not result.stdout
        return result.stderr

    return attempt


@pytest.fixture(params=["rsa", "p256"])
def either(request, shared_site):
    return shared_site if request.param == "rsa" else shared_site.p256


@pytest.fixture(scope="module")
def signature(shared_site):
    """Of the word "text", in hexadecimal."""
    return run("openssl", "dgst", "-sha256", "-sign", shared_site.original, input=b"text", text=False).stdout.hex()


def test_curl(shared_site, machine):
    identity = ["-cert", shared_site.certificate, "-key", shared_site.original]
    checks = ["-Verify", "1", "-CAfile", shared_site.certificate, "-verify_return_error"]
    files = ["--cacert", shared_site.certificate, "--cert", shared_site.certificate]
    fetch = ["curl", "-sS", "--noproxy", "*", f"https://127.0.0.1:{machine.port}/", *files, "--key"]
    with machine.daemon("openssl", "s_server", "-www", "-accept", f"127.0.0.1:{machine.port}", *identity, *checks):
        result = machine.run(*fetch, shared_site.key_for("sign"))
        assert "Client certificate" in result.stdout
        assert not result.stderr
        assert "--allow sign" in machine.run(*fetch, shared_site.key, check=False).stderr


def test_php(shared_site, machine, signature):
    program = "openssl_sign('text', $signature, file_get_contents($argv[1]), 'sha256'); echo bin2hex($signature);"
    result = machine.run("php8.2", "-n", "-r", program, shared_site.key_for("sign"))
    assert (result.stdout, result.stderr) == (signature, "")


def ruby(statement=""):
    program = (
        f"key = OpenSSL::PKey.read(File.read(ARGV[0])); {statement}; print key.sign('SHA256', 'text').unpack1('H*')"
    )
    return ["ruby3.1", "--disable-gems", "-ropenssl", "-e", program]


def test_ruby(shared_site, machine, signature):
    assert machine.run(*ruby("def key.private?() = true"), shared_site.key_for("sign")).stdout == signature


def test_ruby_with_a_p256_key(shared_site, machine):
    made = machine.run(*ruby("def key.private?() = true"), shared_site.p256.key_for("sign")).stdout
    (machine.folder / "signature").write_bytes(bytes.fromhex(made))
    machine.run("openssl", "dgst", "-prverify", shared_site.p256.original, "-signature", "signature", input="text")


def test_ruby_takes_it_for_a_public_key_unless_told(refusal, either):
    complaint = refusal(*ruby(), "key", site=either)
    assert TAKEN_APART in complaint
    assert "private key is needed" in complaint


def test_python_cryptography(refusal):
    program = "from cryptography.hazmat.primitives.serialization import *; "
    program += "load_pem_private_key(open('key', 'rb').read(), None)"
    complaint = refusal("/usr/bin/python3", "-c", program)
    assert TAKEN_APART in complaint
    assert "ValueError" in complaint


def test_python_cryptography_with_a_p256_key(refusal, shared_site):
    program = "from cryptography.hazmat.primitives.serialization import *; "
    program += "load_pem_private_key(open('key', 'rb').read(), None).private_numbers()"
    assert TAKEN_APART in refusal("/usr/bin/python3", "-c", program, site=shared_site.p256)


def test_xmlsec(machine, refusal):
    assert TAKEN_APART in refusal("xmlsec1", "--sign", "--privkey-pem", "key", machine.write("xml", UNSIGNED_XML))


def test_opendkim(refusal):
    assert TURNED_AWAY in refusal("opendkim-testmsg", "-d", "example.org", "-s", "mail", "-k", "key", input=MAIL)


@pytest.mark.parametrize(
    "command",
    [
        "ssh-keygen -y -f key",
        "ssh-keygen -q -p -N '' -f key",
        """eval "$(ssh-agent -s)" >/dev/null; trap 'kill $SSH_AGENT_PID' EXIT; ssh-add key""",
        "mkdir /run/sshd && exec /usr/sbin/sshd -t -f /dev/null -h $PWD/key",
    ],
)
def test_openssh(machine, refusal, either, command):
    machine.add_account("sshd")
    complaint = refusal("sh", "-c", command, site=either)
    assert TURNED_AWAY in complaint and "'hermes config openssh'" in complaint


def test_gnutls(refusal, either):
    complaint = refusal("certtool", "--key-info", "--infile", "key", site=either)
    assert ("The private key is invalid" if either.name == "web" else "Error in TAG") in complaint


def test_each_row_of_the_table_has_a_test_or_a_page_of_its_own():
    tests = "".join(path.read_text() for path in Path(__file__).parent.glob("test_*.py"))
    table = re.search(r"(?m)^\| Program .*\n.*\n((?:\|.*\n)+)", (SOURCE / "docs" / "programs.md").read_text())[1]
    for row in table.splitlines():
        program = re.sub(r"'s\b|`", "", row.split("|")[1].strip().lower()).replace(" ", "_")
        assert f"def test_{program}(" in tests or re.search(r"\((servers|nginx|mail|provider|pkcs11)\.md", row), row
