"""Policy servers that share no code with the product. As a program: PROTOCOL PORT [MODEL].

Without a model, it answers twenty rows of 0.375 m/s. A line on its input names its fault from then on.
"""

import contextlib
import io
import pickle
import socket
import subprocess
import sys
import threading
import time

import msgpack
import msgpack_numpy
import numpy as np


def dumped(value, protocol):
    def array(each):
        if protocol == "openpi":
            return {
                b"__ndarray__": True,
                b"data": each.tobytes(),
                b"dtype": each.dtype.str,
                b"shape": each.shape,
            }
        np.save(file := io.BytesIO(), each)
        return {"__ndarray_class__": True, "as_npy": file.getvalue()}

    return msgpack_numpy.packb(value) if protocol == "gr00t" else msgpack.packb(value, default=array)


def loaded(data, protocol):
    def array(each):
        if b"__ndarray__" in each:
            return np.ndarray(each[b"shape"], each[b"dtype"], each[b"data"])
        return np.load(io.BytesIO(each["as_npy"])) if "as_npy" in each else each

    return msgpack_numpy.unpackb(data) if protocol == "gr00t" else msgpack.unpackb(data, object_hook=array)


class Planted:
    """Unpickling it would end the process."""

    def __reduce__(self):
        return sys.exit, (99,)


class Server:
    def __init__(self, protocol, infer, port=0):
        self.protocol, self.infer, self.metadata, self.heard, self.resets = protocol, infer, {"v": 1}, [], 0
        self.fault, self._over = "", threading.Event()
        if protocol == "openpi":
            from websockets.sync.server import serve

            self._links, self._server = (
                [],
                serve(self._talk, "127.0.0.1", port, compression=None, max_size=None),
            )
            self.port, work = self._server.socket.getsockname()[1], self._server.serve_forever
        else:
            import zmq

            self._context = zmq.Context()
            self._socket = self._context.socket(zmq.REP)
            self._socket.bind(f"tcp://127.0.0.1:{port or '*'}")
            self.port, work = int(self._socket.last_endpoint.rpartition(b":")[2]), self._reply
        self.keys = {"protocol": protocol, "address": address_of(protocol, self.port)}
        self._thread = threading.Thread(target=work, daemon=True)
        self._thread.start()

    def _answer(self, observation):
        self.heard[:] = [*self.heard[-20:], observation]
        answer = self.infer(observation)
        if self.fault == "frozen":
            self._over.wait()
        if self.fault in ("gigabyte", "large"):
            return bytes(2**30 if self.fault == "gigabyte" else 2**23)
        if self.fault == "rubbish":
            return b"\xc1\x00"
        if self.fault == "pickle":
            entry = {
                b"nd": True,
                b"type": "|O",
                b"kind": b"O",
                b"shape": [1],
                b"data": pickle.dumps(Planted()),
            }
            return msgpack.packb({"actions": entry})
        if self.fault in ("nan", "shape"):
            actions = answer["actions"]
            answer = {
                "actions": np.vstack([actions[1:], actions[:1] * np.nan])
                if self.fault == "nan"
                else actions[:, 1:]
            }
        return dumped([answer, {}] if self.protocol in ("gr00t", "gr00t_n1.6") else answer, self.protocol)

    def _talk(self, link):
        from websockets.exceptions import ConnectionClosed

        self._links.append(link)
        self.headers = link.request.headers
        with contextlib.suppress(ConnectionClosed):
            link.send(dumped(self.metadata, "openpi"))
            for message in link:
                link.send(
                    "Traceback\nKeyError: 'image'"
                    if self.fault == "error"
                    else self._answer(loaded(message, "openpi"))
                )

    def _reply(self):
        while not self._over.is_set():
            if not self._socket.poll(20):
                continue
            request = loaded(self._socket.recv(), self.protocol)
            self.resets += request["endpoint"] == "reset"
            if request["endpoint"] != "get_action" or self.fault == "error":
                answer = dumped(
                    {"error": "KeyError: 'image'"} if self.fault == "error" else self.metadata, self.protocol
                )
            else:
                answer = self._answer(
                    request["data"] if self.protocol == "gr00t_n1.5" else request["data"]["observation"]
                )
            # ZeroMQ may never end a context that has just sent to a peer that is gone.
            if not self._over.is_set():
                self._socket.send(answer, copy=False)
        self._context.destroy(0)

    def close(self):
        self._over.set()
        if self.protocol == "openpi":
            for link in self._links:
                with contextlib.suppress(OSError):
                    link.socket.shutdown(socket.SHUT_RDWR)
            self._server.shutdown()
        self._thread.join(5)


def address_of(protocol, port):
    return f"{'ws' if protocol == 'openpi' else 'tcp'}://127.0.0.1:{port}"


@contextlib.contextmanager
def server_process(protocol, port=0, model=""):
    words = [sys.executable, "-P", __file__, protocol, str(port), str(model)]
    with subprocess.Popen(
        words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1
    ) as process:
        try:
            process.keys = {
                "protocol": protocol,
                "address": address_of(protocol, int(process.stdout.readline())),
            }
            yield process
        finally:
            process.kill()


if __name__ == "__main__":

    def infer(observation):
        if not session:
            time.sleep(0.06)
            return {"actions": np.tile([0.375, 0, 0], (20, 1))}
        return {"actions": session.run(None, {session.get_inputs()[0].name: observation["state"][None]})[0]}

    session = sys.argv[3] and __import__("onnxruntime").InferenceSession(sys.argv[3])
    running = Server(sys.argv[1], infer, int(sys.argv[2]))
    print(running.port, flush=True)
    for line in sys.stdin:
        running.fault = line.strip()
