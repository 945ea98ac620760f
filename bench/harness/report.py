"""The two forms of a suite's results."""

import json
from collections.abc import Sequence

from .bench import Bench
from .figure import Figure
from .machine import cores, cpu_has, cpu_model

NO_IFMA = "The targets are set for a CPU with AVX-512 IFMA, which this one lacks."


def _notes(bench: Bench) -> list[str]:
    return bench.notes if cpu_has("avx512ifma") else [NO_IFMA, *bench.notes]


def as_json(suite: str, bench: Bench, figures: Sequence[Figure]) -> str:
    results = {
        "suite": suite,
        "quick": bench.quick,
        "machine": {"cpu": cpu_model(), "cores": cores(), "ifma": cpu_has("avx512ifma")},
        "figures": {figure.name: figure.value for figure in figures},
        "targets": {figure.name: {**figure.bounds, "met": figure.met} for figure in figures if figure.bounds},
        "notes": _notes(bench),
        "details": bench.details,
    }
    return json.dumps(results, indent=2, allow_nan=False)


def _row(figure: Figure) -> tuple[str, ...]:
    number = f"{figure.value:,.0f}" if abs(figure.value) >= 1000 else f"{figure.value:.4g}"
    target = ", ".join(f"{kind.replace('_', ' ')} {bound:g}" for kind, bound in figure.bounds.items())
    verdict = "met" if figure.met else "MISSED"
    return figure.name, f"{number} {figure.unit}", target, verdict if target else "", figure.meaning


def as_table(suite: str, bench: Bench, figures: Sequence[Figure]) -> str:
    ifma = "with" if cpu_has("avx512ifma") else "without"
    heading = f"{suite}{' (quick)' if bench.quick else ''} on {cpu_model()}, {cores()} cores, {ifma} AVX-512 IFMA"
    rows = [("figure", "value", "target", "", "meaning"), *map(_row, figures)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    table = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    return "\n".join([heading, "", *table, "", *_notes(bench)]).rstrip()
