"""What every end-to-end test shares: the product, installed to a prefix of its own."""

import os
import subprocess
from pathlib import Path

import pytest
from support.paths import BUILD


def pytest_runtest_setup(item):
    if item.get_closest_marker("root") and os.geteuid() != 0:
        if os.environ.get("CI"):
            pytest.fail("CI must run this test, and it needs root")
        pytest.skip("needs root; run sudo scripts/test")


@pytest.fixture(scope="session")
def prefix(tmp_path_factory) -> Path:
    """An installation outside the checkout, which servers that drop privileges can read."""
    folder = tmp_path_factory.mktemp("prefix")
    subprocess.run(["cmake", "--install", BUILD, "--prefix", folder], check=True, capture_output=True)
    for parent in (folder, *folder.parents):
        if parent.stat().st_uid == os.geteuid() and "pytest" in str(parent):
            parent.chmod(0o755)
    return folder
