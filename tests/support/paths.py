"""Where things are."""

import os
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("HERMES_BUILD", SOURCE / "build")).resolve()
SAMPLES = SOURCE / "tests" / "samples"

# Published test vectors, which are not part of the project. Tests that use them add to tests that do not.
VECTORS = SOURCE.parent / "shared" / "vectors"
