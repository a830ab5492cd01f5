"""Puts a Unix socket some milliseconds away: `python -m benchmarks.wide.distance NEW EXISTING MILLISECONDS`.

The embedded database trusts whoever reaches it, so the new socket is no TCP port either. Threads keep the time, since
an event loop's timers are only good to a millisecond.
"""

import socket
import sys
import time
from contextlib import suppress
from queue import SimpleQueue
from threading import Thread


def carry(source, deliver):
    with suppress(ConnectionError):
        while piece := source.recv(2**20):
            deliver(piece)


def link(client, existing, seconds):
    """The whole round trip's delay falls on the way there."""
    on_the_way = SimpleQueue()

    def hold():
        carry(client, lambda piece: on_the_way.put((time.monotonic() + seconds, piece)))
        on_the_way.put(None)

    def release():
        with suppress(OSError):
            for due, piece in iter(on_the_way.get, None):
                if (early := due - time.monotonic()) > 0:
                    time.sleep(early)
                server.sendall(piece)
            server.shutdown(socket.SHUT_WR)

    with client, socket.socket(socket.AF_UNIX) as server:
        server.connect(existing)
        holding = Thread(target=hold, daemon=True)
        holding.start()
        Thread(target=release, daemon=True).start()
        carry(server, client.sendall)
        with suppress(OSError):
            client.shutdown(socket.SHUT_RDWR)
        holding.join()


if __name__ == "__main__":
    new, existing, milliseconds = sys.argv[1:]
    with socket.create_server(new, family=socket.AF_UNIX) as listener:
        print("listening", flush=True)
        while True:
            Thread(target=link, args=(listener.accept()[0], existing, float(milliseconds) / 1000), daemon=True).start()
