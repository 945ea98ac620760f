"""CCBKE and Paillier through ctypes, in one process with the Graphene example, which runs beside this file."""

import sys
from ctypes import CDLL, Structure, byref, c_bool, c_char_p, c_int64, c_size_t, c_uint32, c_void_p, cast
from ctypes import create_string_buffer as room

from call import check, graphene_policy, graphene_request, hermes_buffer, hermes_bytes
from call import library as graphene


class graphene_signer(Structure):
    _fields_ = [("sign", c_void_p), ("context", c_void_p)]


class ccbke_credentials(Structure):
    _fields_ = [
        ("policy", graphene_policy),
        ("identity", c_void_p),
        ("record", c_void_p),
        ("signer", graphene_signer),
        ("directory", c_void_p),
        ("clock", c_void_p),
    ]


class ccbke_controller_options(Structure):
    _fields_ = [
        ("credentials", ccbke_credentials),
        ("roster", c_void_p),
        ("base", c_void_p),
        ("timeout_ms", c_uint32),
        ("wave", c_uint32),
        ("one_to_one", c_bool),
        ("settled", c_void_p),
        ("context", c_void_p),
    ]


ccbke, paillier = CDLL("libhermes-ccbke.so.0.4"), CDLL("libhermes-paillier.so.0.4")


def export_key():
    """Has the roster's first node write its key, and prints the controller's."""
    identity, directory, roster, controller = (c_void_p() for _ in range(4))
    policy, key, order = graphene_policy(), room(32), b"\1\2\0\3tls"
    check(graphene.graphene_policy_parse(b"", byref(policy)))
    check(graphene.graphene_identity_load(byref(identity), b"boss.id"))
    check(graphene.graphene_directory_new(byref(directory), None))
    check(graphene.graphene_directory_load_pins(directory, (c_char_p * 1)(b"nodes"), c_size_t(1)))
    check(ccbke.ccbke_roster_load(byref(roster), b"roster"))
    options = ccbke_controller_options(ccbke_credentials(policy, identity, directory=directory), roster)
    check(ccbke.ccbke_controller_new(byref(controller), byref(options)))
    check(ccbke.ccbke_key(controller))
    check(ccbke.ccbke_send(controller, c_size_t(0), byref(graphene_request(hermes_bytes(order, len(order))))))
    check(ccbke.ccbke_wait(controller, c_int64(-1)))
    check(ccbke.ccbke_export(controller, c_size_t(0), b"tls", key, c_size_t(32)))
    print(key.raw.hex())


def add(*values):
    """Ends with a failure in Paillier, which check reads through Graphene."""
    primes, key = hermes_buffer(secret=True), c_void_p()
    paillier.paillier_public_of.restype = c_void_p
    assert paillier.sodium_init() >= 0
    check(paillier.paillier_primes_generate(2048, False, byref(primes)))
    check(paillier.paillier_private_new(byref(key), hermes_bytes(cast(primes.data, c_char_p), primes.size)))
    public, sealed, plain = c_void_p(paillier.paillier_public_of(key)), [room(512) for _ in values], room(256)
    for value, ciphertext in zip(values, sealed, strict=True):
        check(paillier.paillier_encrypt(public, ciphertext, value.to_bytes(256, "big"), c_size_t(1)))
    check(paillier.paillier_add(public, sealed[0], *sealed))
    check(paillier.paillier_decrypt(key, plain, sealed[0], c_size_t(1)))
    print(int.from_bytes(plain.raw, "big"))
    check(paillier.paillier_fixed_parse(b"many", 0, byref(c_int64())))


def print_layouts():
    """As C, which compiles only if each structure is as the headers have it."""
    print("#include <hermes/ccbke.h>")
    for kind in (kind for kind in Structure.__subclasses__() if hasattr(kind, "_fields_")):
        name = f"struct {kind.__name__}"
        print(f'_Static_assert(sizeof({name}) == {len(bytes(kind()))}, "the size of {name}");')
        for field, _ in kind._fields_:
            print(f'_Static_assert(offsetof({name}, {field}) == {getattr(kind, field).offset}, "{name}: {field}");')


if sys.argv[1:] == ["layouts"]:
    print_layouts()
else:
    export_key()
    add(10**30, 12)
