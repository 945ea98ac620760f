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
ADX_FLAGS = ("avx2", "bmi2", "adx")
# Neither side may use AVX-512. In OpenSSL's mask these are the bits of its F, DQ, IFMA, BW and VL; MULX and ADX stay.
WITHOUT_IFMA = {"GLIBC_TUNABLES": "glibc.cpu.hwcaps=-AVX512F", "OPENSSL_ia32cap": ":~0xc0230000"}
TARGET_SHAPES = [Shape(bits, bits) for bits in (2048, 3072, 4096)]
TARGET_SIZES = "worst of 2048, 3072 and 4096 bits"
FULL_SHAPES = [Shape(bits, bits) for bits in (1024, 2048, 3072, 4096, 6144, 8192)]
SHORT_SHAPES = [Shape(2048, 256), Shape(3072, 256), Shape(4096, 2048)]
FIXED_COSTS = {"setup": "hermes_modulus_new", "modmul": "hermes_modmul", "power_65537": "a power by 65537"}
ROUNDS, QUICK_ROUNDS, FEW_ROUNDS = 61, 25, 11

Times = dict[Shape, dict[str, float]]


def time_shapes(bench: Bench, paths: list[str], env: dict[str, str] | None = None) -> Times:
    program = bench.program("bench_modexp")
    times = {}
    for shape in TARGET_SHAPES if bench.quick else FULL_SHAPES + SHORT_SHAPES:
        bench.progress(f"modulus/exponent of {shape} bits")
        rounds = (QUICK_ROUNDS if bench.quick else ROUNDS) if shape in TARGET_SHAPES else FEW_ROUNDS
        times[shape] = bench.run_json(program, *shape, rounds, *paths, env=env)
    return times


def worst(times: Times, path: str, baseline: str) -> float:
    return min(times[shape][baseline] / times[shape][path] for shape in TARGET_SHAPES)


def speed_ups(times: Times, kernel: Kernel) -> Iterator[Figure]:
    over_gmp, over_openssl = (worst(times, kernel.path, baseline) for baseline in ("mpz_powm_sec", "openssl"))
    yield Figure(f"{kernel.name}_vs_gmp", over_gmp, f"over mpz_powm_sec, {TARGET_SIZES}", "x", kernel.target)
    yield Figure(f"{kernel.name}_vs_openssl", over_openssl, "over BN_mod_exp_mont_consttime, likewise", "x")


def without_ifma(bench: Bench) -> Iterator[Figure]:
    """A race of its own, since OpenSSL reads what the CPU has only once."""
    times = time_shapes(bench, ["adx-single"], WITHOUT_IFMA)
    bench.details["microseconds_without_ifma"] = {str(shape): row for shape, row in times.items()}
    meaning = f"over BN_mod_exp_mont_consttime, both without AVX-512, {TARGET_SIZES}"
    yield Figure("single_without_ifma_vs_openssl", worst(times, "adx-single", "openssl"), meaning, "x", 1.0)
    ratios = (f"{shape} {row['openssl'] / row['adx-single']:.2f}" for shape, row in times.items())
    bench.note("One operand without IFMA, over OpenSSL: " + ", ".join(ratios))


def measure(bench: Bench) -> Iterator[Figure]:
    has_adx = all(cpu_has(flag) for flag in ADX_FLAGS)
    kernels = [kernel for kernel in KERNELS if cpu_has(kernel.cpu_flag)]
    paths = ["gmp", *(["adx-single"] if has_adx else []), *(kernel.path for kernel in kernels)]
    times = time_shapes(bench, paths)
    bench.details["microseconds"] = {str(shape): row for shape, row in times.items()}

    for kernel in KERNELS:
        if kernel in kernels:
            yield from speed_ups(times, kernel)
        else:
            bench.note(f"No {kernel.name}_vs_gmp: this CPU lacks {kernel.cpu_flag}.")
    if has_adx:
        yield from without_ifma(bench)
    else:
        bench.note(f"No single_without_ifma_vs_openssl: this CPU lacks one of {', '.join(ADX_FLAGS)}.")
    smallest = times[TARGET_SHAPES[0]]
    for name, meaning in FIXED_COSTS.items():
        yield Figure(f"{name}_us", smallest[name], f"{meaning}, 2048 bits", "us")
    contenders = ["mpz_powm_sec", "openssl", *paths]
    for shape, row in times.items():
        bench.note(f"us per operand, {shape}: " + ", ".join(f"{name} {row[name]:.0f}" for name in contenders))

    full = [(shape.modulus_bits, row) for shape, row in times.items() if shape in FULL_SHAPES]
    lines = {name: [(bits, row["mpz_powm_sec"] / row[name]) for bits, row in full] for name in contenders[1:]}
    bench.plot("modexp", Plot("Constant-time exponentiation", "bits", "speed-up over mpz_powm_sec", lines))
