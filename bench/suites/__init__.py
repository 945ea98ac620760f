"""Each module here is a suite for bench/run, and defines measure(bench: Bench) -> Iterable[Figure]."""
