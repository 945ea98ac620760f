"""Line plots for the documentation."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import cycle
from pathlib import Path


@dataclass(frozen=True)
class Plot:
    """Each line is a label and its (x, y) points. An x may be a number or a category's name."""

    title: str
    x_label: str
    y_label: str
    lines: Mapping[str, Sequence[tuple[float | str, float]]]
    log_x: bool = False
    log_y: bool = False

    def save(self, path: Path) -> None:
        import matplotlib  # here, so that measuring needs no matplotlib
        from matplotlib.figure import Figure

        figure = Figure(figsize=(7, 4), layout="constrained")
        axes = figure.subplots()
        for (label, points), marker in zip(self.lines.items(), cycle("os^Dv")):
            axes.plot(*zip(*points, strict=True), marker=marker, markersize=4, label=label)
        axes.set(title=self.title, xlabel=self.x_label, ylabel=self.y_label)
        if self.log_x:
            axes.set_xscale("log")
            axes.xaxis.set_major_formatter("{x:g}")
        if self.log_y:
            axes.set_yscale("log")
        else:
            axes.set_ylim(bottom=0)
        axes.grid(alpha=0.3)
        axes.legend()
        path.parent.mkdir(parents=True, exist_ok=True)
        # With no date and fixed identifiers, the same figures give the same file.
        with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "hermes"}):
            figure.savefig(path, metadata={"Date": None})
