"""Packet delay for a host of netns.py, made of two tap devices, so that it needs no netem in the kernel."""

import collections
import contextlib
import fcntl
import os
import select
import struct
import threading
import time

TUNSETIFF, IFF_TAP, IFF_NO_PI = 0x400454CA, 0x0002, 0x1000


def _tap(name):
    """The device goes when the descriptor is closed."""
    descriptor = os.open("/dev/net/tun", os.O_RDWR)
    fcntl.ioctl(descriptor, TUNSETIFF, struct.pack("16sH22x", name.encode(), IFF_TAP | IFF_NO_PI))
    return descriptor


def _carry(near, far, seconds, stop):
    held = collections.deque()
    while held or not stop.is_set():
        wait = max(held[0][0] - time.monotonic(), 0) if held else 0.05
        for source in select.select([near, far], [], [], wait)[0]:
            frame = os.read(source, 65536)
            if source == far:
                os.write(near, frame)
            else:
                held.append((time.monotonic() + (0 if stop.is_set() else seconds), frame))
        while held and held[0][0] <= time.monotonic():
            os.write(far, held.popleft()[1])


@contextlib.contextmanager
def delayed(network, host, seconds):
    """Meanwhile each frame that the host sends is that late. Open connections go on."""
    detour, near, far = (f"{host.port}-{part}" for part in ("detour", "near", "far"))
    with network.bridge.inside():
        taps = _tap(near), _tap(far)
    wiring = f"""link add {detour} up type bridge
                 link set {near} up master {detour}
                 link set {far} up master bridge0"""
    network.bridge.run("ip", "-batch", "-", input=wiring)
    stop = threading.Event()
    carrier = threading.Thread(target=_carry, args=[*taps, seconds, stop])
    carrier.start()
    try:
        network.bridge.run("ip", "link", "set", host.port, "master", detour)
        yield
    finally:
        stop.set()
        carrier.join()
        host.plug()
        for tap in taps:
            os.close(tap)
        network.bridge.run("ip", "link", "delete", detour)
