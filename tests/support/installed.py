"""Building a program against the installed libraries, as an application would."""

import os
import re

from support.paths import BUILD
from support.processes import run


def build_against(prefix, library, source, program, *options):
    """Uses the compiler and the sanitizers that the library was built with."""
    search = {**os.environ, "PKG_CONFIG_PATH": str(next(prefix.rglob(f"{library}.pc")).parent)}
    flags = run("pkg-config", "--cflags", "--libs", library, env=search).stdout.split()
    cache = (BUILD / "CMakeCache.txt").read_text()
    compiler = re.search(r"^CMAKE_C_COMPILER:\w+=(.+)", cache, re.M)[1]
    flags += [f"-fsanitize={names}" for names in re.findall(r"^HERMES_SANITIZE:\w+=(.+)", cache, re.M)]
    run(compiler, *options, source, "-o", program, *flags)
    return program
