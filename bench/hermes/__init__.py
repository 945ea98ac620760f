"""The parts of the suite `hermes`. They start their clusters and servers with the fixtures of the tests."""

import sys

from harness import SOURCE

sys.path.append(str(SOURCE / "tests"))
