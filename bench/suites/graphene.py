"""Graphene against OpenSSL's TLS 1.2 and 1.3, and its levels against each other. See docs/graphene-speed.md."""

from collections.abc import Iterator
from pathlib import Path

from harness import Bench, Figure, Plot

PARTS = ("headline", "memory", "payloads", "traffic", "primitives", "levels", "burst", "idle")

PLAIN = "tls:none:open"
CONTENDERS = {
    "tls:none:fresh": "plain TCP",
    PLAIN: "plain TCP, kept open",
    "tls:1.2:fresh": "TLS 1.2, full",
    "tls:1.2:resumed": "TLS 1.2, resumed",
    "tls:1.3:fresh": "TLS 1.3, full",
    "tls:1.3:resumed": "TLS 1.3, resumed",
    "tls:1.3-padded:resumed": "TLS 1.3, resumed, for middleboxes",
    "tls:1.3:early": "TLS 1.3, 0-RTT",
    "tls:1.3:open": "TLS 1.3, kept open",
    "graphene:encrypt:unseen": "Graphene, first contact, new key",
    "graphene:encrypt:fresh": "Graphene, first contact",
    "graphene:encrypt:resumed": "Graphene, RECON",
    "graphene:encrypt:open": "Graphene, kept open",
    "graphene:ed25519:fresh": "Graphene signed, first contact",
    "graphene:ed25519:resumed": "Graphene signed, RECON",
    "graphene:ed25519:open": "Graphene signed, kept open",
    "graphene:modp14,ecdsa:unseen": "Graphene signed, MODP and ECDSA, first contact",
    "graphene:modp14,ecdsa:resumed": "Graphene signed, MODP and ECDSA, RECON",
}
# Server CPU for an echo of 100 bytes: Graphene, what it is compared with, and the target in memory.
RATIOS = {
    "reconnect_cpu_tls12": ("encrypt:resumed", "1.2:resumed", None),
    "signed_reconnect_cpu_tls12": ("ed25519:resumed", "1.2:resumed", None),
    "signed_reconnect_cpu": ("ed25519:resumed", "1.3:resumed", None),
    "signed_first_contact_cpu": ("ed25519:fresh", "1.3:fresh", None),
    "paper_reconnect_cpu": ("modp14,ecdsa:resumed", "1.3:resumed", None),
    "paper_first_contact_cpu": ("modp14,ecdsa:unseen", "1.3:fresh", None),
    "reconnect_cpu": ("encrypt:resumed", "1.3:resumed", 0.08),
    "first_contact_cpu": ("encrypt:fresh", "1.3:fresh", 0.40),
    "first_contact_cpu_new_key": ("encrypt:unseen", "1.3:fresh", None),
    "open_cpu": ("encrypt:open", "1.3:open", None),
}
WEIGHED = ["tls:none:fresh", "tls:1.2:fresh", "tls:1.3:fresh"] + [
    f"graphene:{policy}:{mode}" for policy in ("encrypt", "ed25519") for mode in ("fresh", "resumed")
]
PLOTTED = [f"{kind}:{mode}" for kind in ("tls:1.3", "graphene:encrypt") for mode in ("fresh", "resumed", "open")]
LEVELS = ("clear", "auth", "protect", "encrypt")
SMALL, BULK, EARLY_LIMIT = 100, 1_000_000, 16_384
BURST, IDLE = 901, 10_000

Rows = dict[str, dict[str, float]]


def exchange(
    bench: Bench, program: Path, transport: str, size: int, runs: int, names: list[str], warm: int = 3
) -> Rows:
    rows: Rows = bench.run_json(program, transport, size, runs, warm, *names)
    return rows


def runs_for(bench: Bench, size: int) -> int:
    return (1000 if size <= EARLY_LIMIT else 60) // (3 if bench.quick else 1)


def headline(bench: Bench, program: Path) -> Iterator[Figure]:
    """Targets hold in memory. Over sockets the kernel's share, which is the same for both, narrows every ratio."""
    inside, outside = (
        exchange(bench, program, transport, SMALL, runs_for(bench, SMALL), list(CONTENDERS))
        for transport in ("memory", "sockets")
    )
    bench.details["headline"] = {"memory": inside, "sockets": outside}
    for name, (graphene, tls, at_most) in RATIOS.items():
        ours, theirs = f"graphene:{graphene}", f"tls:{tls}"
        meaning = f"server CPU: {CONTENDERS[ours]}, over {CONTENDERS[theirs]}"
        yield Figure(name, inside[ours]["server_us"] / inside[theirs]["server_us"], meaning, "x", at_most=at_most)
        yield Figure(f"{name}_sockets", outside[ours]["server_us"] / outside[theirs]["server_us"], "over sockets", "x")
    bench.note("Resumed TLS 1.3 does a fresh key exchange, and so regains forward secrecy; RECON and TLS 1.2 do not.")
    bench.note("After a key's first visit the server keeps their static-static secret, which saves one X25519 of five.")

    def cells(name: str) -> list[str]:
        row = (
            inside[name]["server_us"],
            outside[name]["server_us"],
            outside[name]["round_trip_us"],
            inside[name]["bytes"],
        )
        return [f"{number:.1f}" if number < 10 else f"{number:,.0f}" for number in row]

    heading = "", "Server CPU in memory", "Server CPU over sockets", "Round trip over sockets", "Bytes"
    bench.table(heading, ([label, *cells(name)] for name, label in CONTENDERS.items()))


def memory(bench: Bench, program: Path) -> Iterator[Figure]:
    """The paper's Figure 5b, and 100 KB, at which sessions still keep their last response."""
    sizes = (SMALL, BULK) if bench.quick else (SMALL, 500, 1000, 100_000, 500_000, BULK)

    def peak_mb(name: str, size: int) -> float:
        runs = 10 if bench.quick else runs_for(bench, size)
        return float(bench.run_json(program, "footprint", size, runs, name)["peak_bytes"]) / 1e6

    peaks = {name: {size: peak_mb(name, size) for size in sizes} for name in WEIGHED}
    bench.details["memory"] = peaks
    for label, size in (("small", SMALL), ("bulk", BULK)):
        ratio = peaks["graphene:ed25519:resumed"][size] / peaks["tls:1.3:fresh"][size]
        yield Figure(f"memory_{label}", ratio, f"server's peak at {size:,} bytes: signed RECON, over TLS 1.3", "x")
    rows = ([CONTENDERS[name], *(f"{peak:.1f}" for peak in row.values())] for name, row in peaks.items())
    bench.table(["Peak MB, by payload in bytes", *(f"{size:,}" for size in sizes)], rows)


def traffic(bench: Bench, program: Path) -> Iterator[Figure]:
    """Every run sends the same bytes, so a few are enough."""
    rows = exchange(bench, program, "memory", SMALL, 5, list(CONTENDERS))

    def ratio(mode: str, theirs: str) -> float:
        return rows[f"graphene:encrypt:{mode}"]["bytes"] / rows[f"tls:{theirs}:{mode}"]["bytes"]

    yield Figure("reconnect_bytes", ratio("resumed", "1.3"), "bytes, over resumed TLS 1.3", "x", at_most=0.42)
    yield Figure("reconnect_bytes_padded", ratio("resumed", "1.3-padded"), "with its middlebox padding", "x")
    yield Figure("open_bytes", ratio("open", "1.3"), "bytes, over TLS 1.3, both kept open", "x")


def payloads(bench: Bench, program: Path) -> Iterator[Figure]:
    results: dict[str, dict[int, Rows]] = {"memory": {}, "sockets": {}, "front-end": {}}
    for size in (SMALL, BULK) if bench.quick else (SMALL, 500, 1000, 500_000, BULK):
        bench.progress(f"payloads of {size} bytes")
        names = [name for name in CONTENDERS if size <= EARLY_LIMIT or "early" not in name]
        for transport, by_size in results.items():
            entrants = PLOTTED[3:] if transport == "front-end" else [name for name in names if "modp" not in name]
            by_size[size] = exchange(bench, program, transport, size, runs_for(bench, size), entrants)
    bench.details["payloads"] = results

    inside, sockets, relayed = results.values()
    for suffix, bulk, at_least in (("", inside[BULK], 0.95), ("_sockets", sockets[BULK], None)):
        speed = bulk["tls:1.3:open"]["round_trip_us"] / bulk["graphene:encrypt:open"]["round_trip_us"]
        yield Figure("bulk_speed" + suffix, speed, "throughput at 1 MB, over TLS 1.3", "x", at_least)
    added = relayed[SMALL][PLOTTED[-1]]["round_trip_us"] - sockets[SMALL][PLOTTED[-1]]["round_trip_us"]
    yield Figure("front_end_us", added, "what the front end adds to a round trip on an open link", "us")
    for name, key, label in (
        ("cpu", "server_us", "server CPU (us)"),
        ("round-trip", "round_trip_us", "round trip (us)"),
    ):
        lines = {
            CONTENDERS[who]: [(size, rows[who][key]) for size, rows in sockets.items()] for who in [*PLOTTED, PLAIN]
        }
        bench.plot(f"graphene-{name}", Plot("One echo over loopback", "payload (bytes)", label, lines, True, True))


def primitives(bench: Bench, program: Path) -> Iterator[Figure]:
    sizes = (SMALL, BULK) if bench.quick else (SMALL, 1000, 10_000, 100_000, BULK, 20 * BULK)
    times = {size: bench.run_json(program, "primitives", size) for size in sizes}
    bench.details["primitives"] = times
    yield Figure("seal_us", times[SMALL]["aes256-gcm"], "AES-256-GCM on 100 bytes", "us")
    yield Figure("signature_us", times[SMALL]["ed25519"], "signing 100 bytes with Ed25519, and verifying", "us")
    lines = {name: [(size, row[name]) for size, row in times.items()] for name in times[SMALL]}
    bench.plot("graphene-primitives", Plot("Seal, hash, or sign and verify", "bytes", "CPU (us)", lines, True, True))


def levels(bench: Bench, program: Path) -> Iterator[Figure]:
    def sender_us(size: int, runs: int, warm: int) -> dict[str, float]:
        rows = exchange(bench, program, "sockets", size, runs, [f"graphene:{level}:open" for level in LEVELS], warm)
        return {level: row["client_us"] for level, row in zip(LEVELS, rows.values(), strict=True)}

    most = 1000 if bench.quick else 10_000
    by_count = {count: sender_us(SMALL, count, 0) for count in (1, 10, 100, 1000, 10_000) if count <= most}
    by_size = {size: sender_us(size, most, 3) for size in (SMALL, 500, 1500, 5000, 15_000)}
    bench.details["levels"] = {"by_count": by_count, "by_size": by_size}
    for level in LEVELS:
        yield Figure(f"packet_{level}_us", by_size[SMALL][level], "sender CPU for an echo of 100 bytes", "us")
    totals = {level: [(count, count * row[level] / 1000) for count, row in by_count.items()] for level in LEVELS}
    bench.plot(
        "graphene-counts", Plot("Connect, then echo 100 bytes", "packets", "sender CPU (ms)", totals, True, True)
    )
    shares = {level: [(size, row[level] * SMALL / size) for size, row in by_size.items()] for level in LEVELS}
    bench.plot("graphene-sizes", Plot("Echoes", "packet (bytes)", "sender CPU per 100 bytes (us)", shares, True, True))


def burst(bench: Bench, program: Path) -> Iterator[Figure]:
    counts = (BURST,) if bench.quick else (100, 300, BURST, 2000)
    rows = {level: {count: bench.run_json(program, "burst", level, count) for count in counts} for level in LEVELS}
    bench.details["burst"] = rows
    failures = max(row[BURST]["failed"] for row in rows.values())
    yield Figure("burst_failures", failures, f"failed connections of {BURST} at once, worst level", at_most=0)
    for level, row in rows.items():
        bench.note(f"Burst of {BURST}, {level}: " + ", ".join(f"{key} {value:g}" for key, value in row[BURST].items()))
    lines = {level: [(count, result["took_ms"]) for count, result in row.items()] for level, row in rows.items()}
    bench.plot("graphene-burst", Plot("A burst of connections", "connections", "until all are answered (ms)", lines))


def idle(bench: Bench, program: Path) -> Iterator[Figure]:
    result = bench.run_json(program, "idle", IDLE)
    yield Figure("idle_sessions", result["held"], "sessions held at once, each with its connection", at_least=IDLE)
    yield Figure("idle_session_bytes", result["bytes_each"], "the server's resident memory for each", "B", at_most=2000)


def measure(bench: Bench) -> Iterator[Figure]:
    program = bench.program("bench_graphene")
    for part in (headline, memory, payloads, traffic, primitives, levels, burst, idle):
        if not bench.only or part.__name__ in bench.only:
            bench.progress(part.__name__)
            yield from part(bench, program)
