"""What the benchmark suites share."""

from .bench import SOURCE, Bench, BenchError
from .figure import Figure
from .machine import cores, cpu_has
from .plots import Plot

__all__ = ["SOURCE", "Bench", "BenchError", "Figure", "Plot", "cores", "cpu_has"]
