"""One measured number."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Figure:
    """The name is a key of the JSON output, so it stays for ever. Without a bound a figure is only reported."""

    name: str
    value: float
    meaning: str = ""
    unit: str = ""
    at_least: float | None = None
    at_most: float | None = None

    @property
    def bounds(self) -> dict[str, float]:
        both = {"at_least": self.at_least, "at_most": self.at_most}
        return {kind: bound for kind, bound in both.items() if bound is not None}

    @property
    def met(self) -> bool:
        high_enough = self.at_least is None or self.value >= self.at_least
        low_enough = self.at_most is None or self.value <= self.at_most
        return high_enough and low_enough
