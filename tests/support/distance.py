"""A cluster whose nodes are reached through relays on loopback, which can delay or drop what they carry."""

import contextlib
import socket
import socketserver
import threading
import time

from support.site import Site


class Way(socketserver.ThreadingTCPServer):
    """A relay to one port. It holds everything back for `delay` seconds in each direction."""

    daemon_threads = True
    request_queue_size = 64

    def __init__(self, port):
        super().__init__(("127.0.0.1", 0), None)
        self.port, self.delay, self.generation = port, 0, 0
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def forget_connections(self):
        """As a NAT gateway does: the open ones carry nothing any more, and neither end is told."""
        self.generation += 1

    def finish_request(self, near, _):
        with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", self.port)) as far:
            back = threading.Thread(target=self.carry, args=[far, near], daemon=True)
            back.start()
            self.carry(near, far)
            back.join()

    def carry(self, source, target):
        generation = self.generation
        with contextlib.suppress(OSError):
            target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := source.recv(65536):
                time.sleep(self.delay)
                if generation == self.generation:
                    target.sendall(data)
            target.shutdown(socket.SHUT_WR)


class DistantSite(Site):
    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.ways = []

    def add_node(self):
        node = self.start_node()
        self.ways.append(Way(node.port))
        self.hermes("node", "add", node.name, f"127.0.0.1:{self.ways[-1].server_address[1]}", node.token)

    def __exit__(self, *_):
        super().__exit__()
        for way in self.ways:
            way.shutdown()
            way.server_close()
