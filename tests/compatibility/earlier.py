"""The build and the source of an earlier release, which scripts/test-compatibility lays out."""

import os
from pathlib import Path

EARLIER = Path(os.environ["HERMES_EARLIER_BUILD"]) if "HERMES_EARLIER_BUILD" in os.environ else None
EARLIER_SOURCE = EARLIER and EARLIER.with_name("source")
EARLIER_IS_FIRST = bool(EARLIER) and "hermes VERSION 0.1.0 " in (EARLIER_SOURCE / "CMakeLists.txt").read_text()
