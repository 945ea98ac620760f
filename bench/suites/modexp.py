"""Modular exponentiation on each path, against GMP and OpenSSL. docs/modexp.md has the method."""

from collections.abc import Iterator
from typing import NamedTuple

from harness import Bench, Figure, Plot, cpu_has


class Kernel(NamedTuple):
    name: str
    path: str
    cpu_flag: str
    target: float


class Shape(NamedTuple):
    modulus_bits: int
    exponent_bits: int

    def __str__(self) -> str:
        return f"{self.modulus_bits}/{self.exponent_bits}"


KERNELS = [
    Kernel("single", "ifma-single", "avx512ifma", 4.0),
    Kernel("batch", "ifma-batch", "avx512ifma", 5.8),
    Kernel("avx2", "avx2", "avx2", 2.2),
]
TARGET_SHAPES = [Shape(bits, bits) for bits in (2048, 3072, 4096)]
FULL_SHAPES = [Shape(bits, bits) for bits in (1024, 2048, 3072, 4096, 6144, 8192)]
SHORT_SHAPES = [Shape(2048, 256), Shape(3072, 256), Shape(4096, 2048)]
FIXED_COSTS = {"setup": "hermes_modulus_new", "modmul": "hermes_modmul", "power_65537": "a power by 65537"}
ROUNDS, QUICK_ROUNDS, FEW_ROUNDS = 61, 25, 11

Times = dict[Shape, dict[str, float]]


def time_shapes(bench: Bench, paths: list[str]) -> Times:
    program = bench.program("bench_modexp")
    times = {}
    for shape in TARGET_SHAPES if bench.quick else FULL_SHAPES + SHORT_SHAPES:
        bench.progress(f"modulus/exponent of {shape} bits")
        rounds = (QUICK_ROUNDS if bench.quick else ROUNDS) if shape in TARGET_SHAPES else FEW_ROUNDS
        times[shape] = bench.run_json(program, *shape, rounds, *paths)
    return times


def speed_ups(times: Times, kernel: Kernel) -> Iterator[Figure]:
    def worst(baseline: str) -> float:
        return min(times[shape][baseline] / times[shape][kernel.path] for shape in TARGET_SHAPES)

    sizes = "worst of 2048, 3072 and 4096 bits"
    yield Figure(f"{kernel.name}_vs_gmp", worst("mpz_powm_sec"), f"over mpz_powm_sec, {sizes}", "x", kernel.target)
    yield Figure(f"{kernel.name}_vs_openssl", worst("openssl"), "over BN_mod_exp_mont_consttime, likewise", "x")


def measure(bench: Bench) -> Iterator[Figure]:
    kernels = [kernel for kernel in KERNELS if cpu_has(kernel.cpu_flag)]
    paths = ["gmp", *(kernel.path for kernel in kernels)]
    times = time_shapes(bench, paths)
    bench.details["microseconds"] = {str(shape): row for shape, row in times.items()}

    for kernel in KERNELS:
        if kernel in kernels:
            yield from speed_ups(times, kernel)
        else:
            bench.note(f"No {kernel.name}_vs_gmp: this CPU lacks {kernel.cpu_flag}.")
    smallest = times[TARGET_SHAPES[0]]
    for name, meaning in FIXED_COSTS.items():
        yield Figure(f"{name}_us", smallest[name], f"{meaning}, 2048 bits", "us")
    contenders = ["mpz_powm_sec", "openssl", *paths]
    for shape, row in times.items():
        bench.note(f"us per operand, {shape}: " + ", ".join(f"{name} {row[name]:.0f}" for name in contenders))

    full = [(shape.modulus_bits, row) for shape, row in times.items() if shape in FULL_SHAPES]
    lines = {name: [(bits, row["mpz_powm_sec"] / row[name]) for bits, row in full] for name in contenders[1:]}
    bench.plot("modexp", Plot("Constant-time exponentiation", "bits", "speed-up over mpz_powm_sec", lines))
