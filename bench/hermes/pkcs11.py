"""CPU time of a signature through the PKCS#11 module, beside the provider's and SoftHSM's."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from harness import Figure

from .cpu import signature_us
from .lab import SOFTHSM, SOFTHSM_PIN, Lab


def measure(lab: Lab) -> Iterator[Figure]:
    lab.bench.progress("CPU of a signature through PKCS#11")
    (module,) = lab.cluster.prefix.rglob("hermes-pkcs11.so")
    with lab.split_key() as split:
        label = Path(split.file).stem
        keys = [split, replace(split, file=f"{module}:{label}", environment={"HERMES_KEYS": str(split.file)})]
        if softhsm := lab.softhsm_key():
            keys.append(replace(softhsm, file=f"{SOFTHSM}:web:{SOFTHSM_PIN}"))
        provider_us, module_us, *others_us = signature_us(lab, *keys, rounds=lab.scaled(100))
    meaning = "CPU of the signing process, with the PKCS#11 module over the provider"
    yield Figure("pkcs11_cpu", module_us / provider_us, meaning, "x", at_most=1.1)
    yield Figure("pkcs11_us", module_us, "that CPU time", "us")
    for softhsm_us in others_us:
        yield Figure(
            "pkcs11_cpu_softhsm", module_us / softhsm_us, "the same over SoftHSM's, which does all the work", "x"
        )
