"""Sends the standard input to a Graphene server and prints the response, with nothing but ctypes.

python3 call.py 127.0.0.1:7000 alice.id shop.rec
"""

import os
import sys
from ctypes import (
    CDLL,
    POINTER,
    Structure,
    byref,
    c_bool,
    c_char_p,
    c_int,
    c_size_t,
    c_uint32,
    c_uint64,
    c_void_p,
    string_at,
)


# These repeat the structures of the headers, whole. A field that is left zero takes its default.
class hermes_bytes(Structure):
    _fields_ = [("data", c_char_p), ("size", c_size_t)]


class hermes_buffer(Structure):
    _fields_ = [("data", c_void_p), ("size", c_size_t), ("capacity", c_size_t), ("secret", c_bool), ("failure", c_int)]


class hermes_address(Structure):
    _fields_ = [("v6", c_uint32 * 7)]


class graphene_policy(Structure):
    _fields_ = [("level", c_int), ("dh", c_int), ("aead", c_int), ("sig", c_int)]


class graphene_client_options(Structure):
    _fields_ = [
        ("policy", graphene_policy),
        ("identity", c_void_p),
        ("server", c_void_p),
        ("directory", c_void_p),
        ("addresses", POINTER(hermes_address)),
        ("address_count", c_size_t),
        ("dial_timeout_ms", c_uint32),
        ("udp", c_bool),
        ("plain_query", c_bool),
        ("single_link", c_bool),
        ("one_shot", c_bool),
        ("keep_trying", c_bool),
        ("idle_ms", c_uint32),
        ("frame_limit", c_size_t),
        ("datagram_limit", c_size_t),
        ("clock", c_void_p),
    ]


class graphene_request(Structure):
    _fields_ = [
        ("payload", hermes_bytes),
        ("deadline_ms", c_uint64),
        ("idempotent", c_bool),
        ("borrowed", c_bool),
        ("connect_only", c_bool),
        ("done", c_void_p),
        ("context", c_void_p),
    ]


# The soname names the series that has these structures. The functions of libhermes-base are found through it too.
library = CDLL("libhermes-graphene.so.0.4")
library.hermes_error_message.restype = c_char_p


def check(status: int) -> None:
    if status != 0:
        sys.exit(library.hermes_error_message().decode(errors="replace"))


def main(address_text: bytes, identity_path: bytes, server_path: bytes) -> None:
    identity, server, client = c_void_p(), c_void_p(), c_void_p()
    policy, address, response = graphene_policy(), hermes_address(), hermes_buffer()

    check(library.graphene_policy_parse(b"", byref(policy)))  # no word changes the default
    check(library.hermes_address_parse(address_text, byref(address)))
    check(library.graphene_identity_load(byref(identity), identity_path))
    check(library.graphene_record_load(byref(server), server_path))
    options = graphene_client_options(
        policy, identity, server, addresses=(hermes_address * 1)(address), address_count=1
    )
    check(library.graphene_client_new(byref(client), byref(options)))

    payload = sys.stdin.buffer.read()
    request = graphene_request(hermes_bytes(payload, len(payload)))
    check(library.graphene_client_call(client, byref(request), byref(response)))
    sys.stdout.buffer.write(string_at(response.data, response.size))

    library.hermes_buffer_free(byref(response))
    library.graphene_client_free(client)
    library.graphene_record_release(server)
    library.graphene_identity_release(identity)


if __name__ == "__main__":
    main(*map(os.fsencode, sys.argv[1:]))
