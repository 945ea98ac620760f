"""What a split key costs, beside an ordinary key file and SoftHSM. docs/performance.md has the method."""

import os
from collections.abc import Iterator

from harness import Bench, BenchError, Figure
from hermes import apache, cpu, distance, dovecot, p256, pkcs11, refresh, silence, surge, sweeps
from hermes.lab import open_lab

PARTS = {
    "cpu": cpu.measure,
    "apache": apache.measure,
    "p256": p256.measure,
    "pkcs11": pkcs11.measure,
    "dovecot": dovecot.measure,
    "distance": distance.measure,
    "nginx": distance.measure_nginx,
    "surge": surge.measure,
    "silence": silence.measure,
    "shapes": sweeps.measure_shapes,
    "clients": sweeps.measure_clients,
    "periods": sweeps.measure_periods,
    "refresh": refresh.measure,
}


def measure(bench: Bench) -> Iterator[Figure]:
    if path := os.environ.get("HERMES_MODEXP"):
        bench.note(f"HERMES_MODEXP forced the path {path}. The targets are set for ifma.")
    try:
        with open_lab(bench) as lab:
            for name in bench.only or PARTS:
                yield from PARTS[name](lab)
    except (AssertionError, OSError) as error:  # how the server fixtures and the clients fail
        raise BenchError(str(error)) from error
