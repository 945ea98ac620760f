"""Each subcommand of openssl that takes a key gives what it gives with the original, or an error that names Hermes."""

import re
import shutil
from pathlib import Path

import pytest
from support.paths import BUILD
from support.processes import run
from support.site import KEYS, OTHER_BUILD

VERSION = tuple(map(int, re.search(r"(\d+)\.(\d+)", run("openssl", "version").stdout).groups()))

SETTINGS = """
[ca]
default_ca = authority
[authority]
database = index
crlnumber = crl_number
new_certs_dir = .
rand_serial = yes
default_md = sha256
default_days = 1
default_crl_days = 1
unique_subject = no
policy = policy
[policy]
commonName = supplied
[tsa]
default_tsa = stamps
[stamps]
serial = serial
signer_digest = sha256
default_policy = 1.2.3.4
digests = sha256
"""

FILES = {
    "settings": SETTINGS,
    "extensions": "basicConstraints = CA:false\n",
    "index": "",
    "serial": "01\n",
    "crl_number": "01\n",
    "text": "Ein Brief\n",
}

PREPARATIONS = [
    "req -x509 -key KEY -subj /CN=CA -addext basicConstraints=critical,CA:true -out ca.crt",
    "req -x509 -key KEY -subj /CN=TSA -addext extendedKeyUsage=critical,timeStamping -out tsa.crt",
    "req -new -key other.key -subj /CN=leaf -out leaf.csr",
    "req -new -key KEY -subj /CN=own -out own.csr",
    "ca -batch -config settings -cert ca.crt -keyfile KEY -in leaf.csr -out leaf.crt",
    "ca -config settings -cert ca.crt -keyfile KEY -gencrl -out old.crl",
    "ca -config settings -cert ca.crt -keyfile KEY -gencrl -out new.crl",
    "ocsp -issuer ca.crt -cert leaf.crt -no_nonce -reqout ocsp.request",
    "ts -query -data text -sha256 -cert -out ts.query",
    "dgst -sha256 -sign KEY -out signature text",
    "cms -sign -nodetach -in text -signer leaf.crt -inkey other.key -receipt_request_to a@example.org -out signed",
]
RSA_PREPARATIONS = [
    "pkeyutl -encrypt -inkey KEY -in text -out pkcs1",
    "pkeyutl -encrypt -inkey KEY -in text -out oaep -pkeyopt rsa_padding_mode:oaep",
    "smime -encrypt -aes256 -in text -out sealed ca.crt",
]
P256_PREPARATIONS = ["cms -encrypt -aes256 -in text -out sealed ca.crt", "pkey -in KEY -pubout -out public"]

# After a bar comes a command that checks an output which differs from run to run. It has only the original key.
ANSWERED = [
    "pkey -in KEY -pubout",
    "pkey -in KEY -pubout -outform DER",
    "pkey -in KEY -text_pub -noout",
    "pkey -in KEY -pubout -text",
    "pkey -in KEY -check -noout",
    "pkey -in KEY -pubcheck -noout",
    "storeutl -noout -keys KEY",
    "req -x509 -key KEY -subj /CN=a | x509 -noout -subject -pubkey -ext subjectKeyIdentifier",
    "req -in leaf.csr -CA ca.crt -CAkey KEY | verify -CAfile ca.crt",
    "x509 -new -key KEY -subj /CN=a -extfile extensions | x509 -noout -subject -pubkey",
    "x509 -req -in own.csr -key KEY -extfile extensions | x509 -noout -subject -pubkey",
    "ca -batch -config settings -cert ca.crt -keyfile KEY -in leaf.csr | verify -CAfile ca.crt",
    "ca -batch -config settings -selfsign -keyfile KEY -in own.csr | x509 -noout -subject -pubkey",
    "ca -config settings -cert ca.crt -keyfile KEY -gencrl | crl -CAfile ca.crt -noout -issuer",
    "ocsp -index index -CA ca.crt -rsigner ca.crt -rkey KEY -reqin ocsp.request -respout - "
    "| ocsp -respin - -CAfile ca.crt",
    "ts -reply -config settings -queryfile ts.query -signer tsa.crt -inkey KEY "
    "| ts -verify -in /dev/stdin -data text -CAfile tsa.crt",
    "cms -sign -stream -keyid -in text -signer ca.crt -inkey KEY | cms -verify -CAfile ca.crt",
    "cms -resign -nodetach -in signed -signer ca.crt -inkey KEY | cms -verify -CAfile ca.crt",
    "cms -sign_receipt -in signed -signer ca.crt -inkey KEY -CAfile ca.crt "
    "| cms -verify_receipt /dev/stdin -in signed -CAfile ca.crt",
    "smime -sign -in text -signer ca.crt -inkey KEY | smime -verify -CAfile ca.crt",
    "dgst -prverify KEY -signature signature text",
    "pkeyutl -verify -inkey KEY -in text -rawin -digest sha256 -sigfile signature",
    "cmp -config /dev/null -cmd cr -cert ca.crt -key KEY -trusted ca.crt -use_mock_srv "
    "-srv_cert ca.crt -srv_key KEY -srv_trusted ca.crt -rsp_cert tsa.crt -verbosity 3 -certout /dev/stdout",
]
RSA_ANSWERED = [
    "rsa -in KEY -pubout",
    "rsa -in KEY -pubout -outform MSBLOB",
    "rsa -in KEY -RSAPublicKey_out",
    "rsa -in KEY -modulus -noout",
    "rsa -in KEY -check -noout",
    "req -new -key KEY -subj /CN=a -verify -pubkey -modulus -text",
    "req -new -key KEY -subj /CN=a -sha3-256",
    "x509 -x509toreq -in ca.crt -key KEY",
    "x509 -in tsa.crt -CA ca.crt -CAkey KEY -extfile extensions -preserve_dates -set_serial 1",
    "crl -in old.crl -gendelta new.crl -key KEY -sha256",
    "ocsp -issuer ca.crt -cert leaf.crt -no_nonce -signer ca.crt -signkey KEY -reqout -",
    "cms -sign -noattr -outform DER -in text -signer ca.crt -inkey KEY",
    "cms -decrypt -in sealed -inkey KEY",
    "smime -decrypt -in sealed -inkey KEY",
    "smime -decrypt -in sealed -recip ca.crt -inkey KEY",
    "dgst -sign KEY text",
    "dgst -sha512 -hex -sign KEY text",
    "pkeyutl -sign -inkey KEY -in text",
    "pkeyutl -sign -inkey KEY -in text -rawin -digest sha384",
    "pkeyutl -verifyrecover -inkey KEY -in signature -asn1parse",
    "pkeyutl -decrypt -inkey KEY -in pkcs1",
    "pkeyutl -decrypt -inkey KEY -in oaep -pkeyopt rsa_padding_mode:none",
    "rsautl -sign -inkey KEY -in text",
    "rsautl -verify -inkey KEY -in signature",
    "rsautl -encrypt -inkey KEY -in text | rsautl -decrypt -inkey KEY",
    "rsautl -decrypt -inkey KEY -in pkcs1",
    "rsautl -decrypt -inkey KEY -in oaep -oaep",
    "spkac -key KEY -challenge word -digest sha256",
]
P256_ANSWERED = [
    "ec -in KEY -pubout",
    "ec -in KEY -pubout -param_enc explicit",
    "ec -in KEY -param_out",
    "pkey -in KEY -pubout -ec_conv_form compressed",
    "req -new -key KEY -subj /CN=a | req -verify -noout -subject -pubkey",
    "req -new -key KEY -subj /CN=a -sha512 | req -verify -noout -text -reqopt no_sigdump",
    "x509 -x509toreq -in ca.crt -key KEY | req -verify -noout -subject -pubkey",
    "x509 -in tsa.crt -CA ca.crt -CAkey KEY -sha384 -extfile extensions -preserve_dates -set_serial 1 "
    "| x509 -noout -text -certopt no_sigdump",
    "crl -in old.crl -gendelta new.crl -key KEY -sha256 | crl -CAfile ca.crt -noout -issuer",
    "cms -sign -noattr -nodetach -in text -signer ca.crt -inkey KEY | cms -verify -CAfile ca.crt",
    "dgst -sign KEY text | dgst -verify public -signature /dev/stdin text",
    "dgst -sha512 -sign KEY text | dgst -sha512 -verify public -signature /dev/stdin text",
    "pkeyutl -sign -inkey KEY -in text | pkeyutl -verify -inkey KEY -in text -sigfile /dev/stdin",
    "pkeyutl -sign -inkey KEY -in text -rawin -digest sha384 | dgst -sha384 -verify public -signature /dev/stdin text",
    "spkac -key KEY -challenge word -digest sha256 | spkac -verify -noout -pubkey",
]
if VERSION >= (3, 5):
    RSA_PREPARATIONS += ["pkeyutl -encap -inkey KEY -kemop RSASVE -out capsule -secret secret"]
    RSA_ANSWERED += ["pkeyutl -decap -inkey KEY -kemop RSASVE -in capsule -secret /dev/stdout"]

NO_PRIVATE_KEY = "is split among nodes"
REFUSED = {
    "pkey -in KEY": NO_PRIVATE_KEY,
    "pkey -in KEY -outform DER": NO_PRIVATE_KEY,
    "pkey -in KEY -traditional": NO_PRIVATE_KEY,
    "pkey -in KEY -aes256 -passout pass:word": NO_PRIVATE_KEY,
    "pkey -in KEY -traditional -aes256 -passout pass:word": NO_PRIVATE_KEY,
    "pkcs8 -in KEY -topk8 -nocrypt": NO_PRIVATE_KEY,
    "pkcs8 -in KEY -topk8 -passout pass:word": NO_PRIVATE_KEY,
    "pkcs12 -export -inkey KEY -in ca.crt -passout pass:word": NO_PRIVATE_KEY,
    "pkcs12 -export -inkey KEY -nocerts -passout pass:word": NO_PRIVATE_KEY,
    "req -new -key KEY -subj /CN=a -noenc -keyout /dev/stdout": NO_PRIVATE_KEY,
    "dgst -ripemd160 -sign KEY text": "takes SHA-1, SHA-2 and SHA-3",
}
RSA_REFUSED = {
    "spkac -key KEY -digest md5": 'digests, not "MD5"',
    "rsa -in KEY": NO_PRIVATE_KEY,
    "rsa -in KEY -outform DER": NO_PRIVATE_KEY,
    "rsa -in KEY -traditional": NO_PRIVATE_KEY,
    "rsa -in KEY -traditional -outform DER": NO_PRIVATE_KEY,
    "rsa -in KEY -aes256 -passout pass:word": NO_PRIVATE_KEY,
    "rsa -in KEY -outform MSBLOB": NO_PRIVATE_KEY,
    "rsa -in KEY -outform PVK -pvk-none": NO_PRIVATE_KEY,
    "dgst -sign KEY -sigopt rsa_padding_mode:x931 text": "pkcs1, pss or none",
}
P256_REFUSED = {
    "ec -in KEY": NO_PRIVATE_KEY,
    "ec -in KEY -outform DER": NO_PRIVATE_KEY,
    "ec -in KEY -no_public": NO_PRIVATE_KEY,
    "ec -in KEY -aes256 -passout pass:word": NO_PRIVATE_KEY,
    "pkeyutl -derive -inkey KEY -peerkey public": "a split P-256 key only signs",
    "cms -decrypt -in sealed -recip ca.crt -inkey KEY": "a split P-256 key only signs",
}
if VERSION >= (3, 2):
    P256_REFUSED["dgst -sha256 -sign KEY -sigopt nonce-type:1 text"] = "not deterministic ones"

# These never look at whether the key was written, so they exit with 0.
UNCHECKED = [
    "pkcs8 -in KEY -nocrypt",
    "pkcs8 -in KEY -nocrypt -traditional",
    "pkcs8 -in KEY -nocrypt -outform DER",
    "storeutl -keys KEY",
]


class Desk:
    """A folder with all that the commands read."""

    def __init__(self, site, folder, permissions, preparations):
        self.site, self.folder = site, folder
        self.key = site.key_for(permissions)
        shutil.copy(KEYS / "rsa-3072.pem", folder / "other.key")
        for name, text in FILES.items():
            (folder / name).write_text(text)
        for line in PREPARATIONS + preparations:
            self.ordinary(line)

    def words(self, line, key):
        return [key if word == "KEY" else word for word in line.split()]

    def ordinary(self, line, **options):
        return run("openssl", *self.words(line, self.site.original), cwd=self.folder, text=False, **options)

    def split(self, line, **options):
        return self.site.openssl(*self.words(line, self.key), cwd=self.folder, text=False, **options)


@pytest.fixture(scope="module")
def rsa(shared_site, tmp_path_factory):
    return Desk(shared_site, tmp_path_factory.mktemp("desk"), "sign,decrypt", RSA_PREPARATIONS)


@pytest.fixture(scope="module")
def p256(shared_site, tmp_path_factory):
    return Desk(shared_site.p256, tmp_path_factory.mktemp("desk"), "sign", P256_PREPARATIONS)


@pytest.fixture
def desk(request):
    return request.getfixturevalue(request.param)


def each_line(both, rsa=(), p256=()):
    cases = [("rsa", line) for line in (*both, *rsa)] + [("p256", line) for line in (*both, *p256)]
    return pytest.mark.parametrize("desk, line", cases, indirect=["desk"])


@each_line(ANSWERED, RSA_ANSWERED, P256_ANSWERED)
def test_the_answer_is_the_originals(desk, line):
    command, _, check = line.partition("|")
    ours, theirs = desk.split(command), desk.ordinary(command)
    assert ours.stdout
    assert b"hermes" not in ours.stderr.lower()
    if check:
        ours, theirs = (desk.ordinary(check, input=result.stdout) for result in (ours, theirs))
    assert ours.stdout == theirs.stdout


@each_line(REFUSED, RSA_REFUSED, P256_REFUSED)
def test_a_refusal_names_hermes_and_writes_nothing(desk, line):
    assert desk.ordinary(line).stdout
    result = desk.split(line, check=False)
    assert re.search(f"hermes.*{re.escape((REFUSED | RSA_REFUSED | P256_REFUSED)[line])}", result.stderr.decode())
    assert result.returncode == (4 if line.startswith("cms") else 1)
    assert not result.stdout


@each_line(UNCHECKED)
def test_a_refusal_that_openssl_ignores_is_logged(desk, line):
    result = desk.split(line, check=False)
    assert f"hermes: key {desk.site.name} {NO_PRIVATE_KEY}" in result.stderr.decode()
    assert result.stdout in (b"", b"0: Pkey\nTotal found: 1\n")


@each_line(["pkey -in KEY -text -noout"], ["rsa -in KEY -text -noout"], ["ec -in KEY -text -noout"])
def test_text_shows_the_public_half_and_says_so(desk, line):
    heading, rest = desk.split(line).stdout.split(b"\n", 1)
    assert heading.startswith(f"Hermes key file: key {desk.site.name} is split".encode())
    assert rest == desk.ordinary("pkey -in KEY -text_pub -noout").stdout


@pytest.mark.parametrize("mode", ["pkcs1", "oaep", "none"])
def test_an_empty_ciphertext_is_an_error(rsa, mode):
    result = rsa.split(f"pkeyutl -decrypt -inkey KEY -pkeyopt rsa_padding_mode:{mode}", input=b"", check=False)
    assert (result.returncode, result.stdout) == (1, b"")
    assert re.search(b"hermes.*the ciphertext is empty", result.stderr)


def test_calls_that_no_subcommand_makes(shared_site):
    passed = shared_site.host("rare_calls", shared_site.key_for("sign,decrypt"), shared_site.original)
    assert passed == (9 if VERSION >= (3, 4) else 8)


def test_calls_with_a_p256_key(shared_site):
    assert shared_site.host("elliptic", shared_site.p256.key, shared_site.p256.original) == 10


def test_hermes_itself_works_with_this_openssl(shared_site):
    hermes = Path(OTHER_BUILD or BUILD) / "bin" / "hermes"
    public = run("openssl", "pkey", "-in", shared_site.original, "-pubout").stdout
    assert run(hermes, "pubkey", shared_site.key).stdout == public
    request = run(hermes, "csr", shared_site.key, "--domain", "example.org").stdout
    names = ["-subj", "/CN=example.org", "-addext", "subjectAltName=DNS:example.org"]
    assert request == run("openssl", "req", "-new", "-key", shared_site.original, *names).stdout
