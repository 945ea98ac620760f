"""The parts of the suite `hermes`. They start their clusters and servers with the fixtures of the tests."""

import os
import sys

from harness import SOURCE

sys.path.append(str(SOURCE / "tests"))

# A system configuration that prefers a slow curve would slow the baseline, and flatter every ratio. Python reads it
# when ssl or hashlib is imported.
os.environ["OPENSSL_CONF"] = os.devnull
