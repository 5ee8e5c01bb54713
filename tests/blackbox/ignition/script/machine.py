"""A machine in namespaces of its own, whose root is a copy-on-write view of this one's.

Usage: machine.py FOLDER MIRROR_PORT PORT...

Its network has only loopback, where each port leads to the same port outside. The first is a mirror of
FOLDER/mirror. It prints the ID of its first process, and ends with this program.
"""

import ctypes
import functools
import http.server
import os
import socket
import subprocess
import sys
import threading

CLONE_NEWNET = 0x40000000


class Mirror(http.server.SimpleHTTPRequestHandler):
    """Below /private it wants a header, and sends the client on to where that header is refused."""

    def do_GET(self):
        key, is_private = self.headers["X-Key"], self.path.startswith("/private/")
        if key != ('a"b\\c' if is_private else None):
            self.send_error(403)
        elif is_private:
            self.send_response(302)
            self.send_header("Location", self.path.removeprefix("/private"))
            self.end_headers()
        else:
            super().do_GET()


def spawn(function, *arguments):
    threading.Thread(target=function, args=arguments, daemon=True).start()


def copy(source, sink):
    try:
        while data := source.recv(65536):
            sink.sendall(data)
        sink.shutdown(socket.SHUT_WR)
    except OSError:
        pass


def relay(listener):
    while True:
        inner, _ = listener.accept()
        outer = socket.create_connection(listener.getsockname())
        spawn(copy, inner, outer)
        spawn(copy, outer, inner)


def main(folder, *ports):
    handler = functools.partial(Mirror, directory=f"{folder}/mirror")
    spawn(http.server.ThreadingHTTPServer(("127.0.0.1", int(ports[0])), handler).serve_forever)

    libc, outside = ctypes.CDLL(None), os.open("/proc/thread-self/ns/net", os.O_RDONLY)
    if libc.unshare(CLONE_NEWNET) != 0:
        sys.exit("cannot make a network namespace")
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    listeners = [socket.create_server(("127.0.0.1", int(port))) for port in ports]
    boot = os.path.join(os.path.dirname(__file__), "boot.sh")
    namespaces = ["--mount", "--pid", "--uts", "--ipc", "--fork"]
    machine = subprocess.Popen(["unshare", *namespaces, "bash", boot, folder], stdin=subprocess.PIPE)
    if libc.setns(outside, CLONE_NEWNET) != 0:
        sys.exit("cannot leave the network namespace")
    for listener in listeners:
        spawn(relay, listener)
    machine.wait()


main(*sys.argv[1:])
