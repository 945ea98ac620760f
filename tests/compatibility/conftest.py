import os

# These tests need a build of an earlier release, which scripts/test-compatibility makes.
collect_ignore_glob = [] if "HERMES_EARLIER_BUILD" in os.environ else ["test_*.py"]
