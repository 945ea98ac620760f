"""Renews certificates from stored requests. It signs nothing, so it needs neither the nodes nor a grant."""

import sys


class Failure(Exception):
    """Its text is for the administrator."""


def warn(text: str) -> None:
    """A CA's words may be in it, and must not steer a terminal."""
    print("".join(each if each.isprintable() or each == "\n" else " " for each in text), file=sys.stderr)
