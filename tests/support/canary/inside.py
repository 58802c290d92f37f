"""Runs inside a container: a vendor that wants credentials, a syslog, and the search.

A secret is made from its name, so that no file and no argument of the test itself has one.
"""

import base64
import gzip
import json
import os
import re
import socket
import stat
import subprocess
import sys
import threading
from contextlib import suppress
from functools import partial
from http import HTTPStatus
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote

SERVER = "127.0.0.1:8090"
ODD = "#$x:@/?%41+;é"
"""A password with this end must be encoded in a URL, and not in the managers' own settings."""
AWKWARD = ' "$basearch\\'
"""Neither auth.conf nor a .repo file can hold this."""


def secret(name):
    return f"cnry{name}9z"


def names_in(data):
    return {name.decode() for name in re.findall(rb"cnry([a-z]+)9z", data)}


class Vendor(SimpleHTTPRequestHandler):
    """Serves /GUARD/NAME/FILE to a client that gives the secret NAME in the way that GUARD says.

    `mirrors/FOLDER` lists one mirror. The guard `open` refuses a client that sends any login.
    """

    def do_GET(self):
        _, guard, name, self.path = unquote(self.path).split("/", 3)
        query = f"?auth={secret(name)}"
        has_query, self.path = query in self.path, self.path.replace(query, "")
        login = base64.b64decode(self.headers.get("Authorization", "Basic ")[6:]).decode()
        admitted = {
            "login": login == f"deploy:{secret(name)}",
            "odd": login == f"deploy:{secret(name)}{ODD}",
            "awkward": login == f"deploy:{secret(name)}{AWKWARD}",
            "token": login == f"{secret(name)}:",
            "query": has_query,
            "path": bool(names_in(name.encode())),
            "open": not login,
        }[guard]
        if not admitted:
            self._answer(HTTPStatus.UNAUTHORIZED, "")
        elif self.path.startswith("mirrors/"):
            start, end = ("query", query) if has_query else ("open", "")
            self._answer(HTTPStatus.OK, f"http://{SERVER}/{start}/{name}/{self.path[8:]}{end}\n")
        else:
            super().do_GET()

    def _answer(self, status, text):
        self.send_response(status)
        self.send_header("WWW-Authenticate", 'Basic realm="vendor"')
        self.send_header("Content-Length", str(len(text)))
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        """A request may have a token."""


def serve():
    syslog = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
    syslog.bind("/dev/log")
    os.chmod("/dev/log", 0o666)
    host, port = SERVER.split(":")
    vendor = ThreadingHTTPServer((host, int(port)), partial(Vendor, directory="/own"))
    if not os.fork():  # the caller goes on once both are listening
        threading.Thread(target=vendor.serve_forever).start()
        with open("/spy/syslog", "ab", 0) as log:
            while True:
                log.write(syslog.recv(2**20) + b"\n")


def is_public(path):
    passable = all(folder.stat().st_mode & stat.S_IXOTH for folder in path.parents)
    return passable and bool(path.stat().st_mode & (stat.S_IROTH | stat.S_IRGRP))


def search(*roots):
    """Prints each secret in what has changed since the start: its name, where, and how openly."""
    command = ["find", *roots, "-xdev", "-cnewer", "/spy/start", "-print0"]
    for raw in subprocess.run(command, capture_output=True, check=False).stdout.split(b"\0")[:-1]:
        path = Path(os.fsdecode(raw))
        shown = re.sub(r"cnry[a-z]+9z", "SECRET", str(path))
        found = [(name, shown, "in its name") for name in names_in(raw)]
        with suppress(FileNotFoundError):
            data = path.read_bytes() if stat.S_ISREG(path.lstat().st_mode) else b""
            data = (
                gzip.decompress(data) if path.suffix == ".gz" and data[:2] == b"\x1f\x8b" else data
            )
            found += [
                (n, shown, "public" if is_public(path) else "private") for n in names_in(data)
            ]
        for finding in found:
            print(json.dumps(finding))


if __name__ == "__main__":
    {"serve": serve, "search": search}[sys.argv[1]](*sys.argv[2:])
