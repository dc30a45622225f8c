"""Ends of links that stay on this computer."""

import contextlib
import os
import pty
import select
import socket
import threading
import tty


def free_port():
    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class NullModem(threading.Thread):
    """Two pseudo-terminals, wired to each other."""

    def __init__(self, folder):
        super().__init__()
        self._pairs, self._running = [pty.openpty(), pty.openpty()], True
        for index, (far, near) in enumerate(self._pairs):
            tty.setraw(near)
            os.set_blocking(far, False)
            (folder / f"tty{index}").symlink_to(os.ttyname(near))
        self.urls = [f"serial://{folder}/tty{index}" for index in (0, 1)]

    def run(self):
        first, second = (far for far, _ in self._pairs)
        while self._running:
            for source in select.select([first, second], [], [], 0.05)[0]:
                with contextlib.suppress(BlockingIOError):
                    os.write(first + second - source, os.read(source, 4096))

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self._running = False
        self.join()
        for descriptor in (*self._pairs[0], *self._pairs[1]):
            os.close(descriptor)
