"""Serves one JSON request a line inside a container, which is far quicker than `podman exec`."""

import json
import subprocess
import sys
import tempfile


def run(script: str, stdin: str, timeout: int) -> object:
    # The output goes to files, since a process that is left behind would keep a pipe open.
    with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
        command = ["timeout", "--signal=KILL", str(timeout), "sh", "-c", script]
        code = subprocess.run(command, input=stdin.encode(), stdout=out, stderr=err).returncode
        out.seek(0)
        err.seek(0)
        return [code, out.read().decode(errors="replace"), err.read().decode(errors="replace")]


def evaluate(source: str) -> object:
    names: dict[str, object] = {}
    exec(source, names)
    return names["result"]


def main() -> None:
    for line in sys.stdin:
        request = json.loads(line)
        reply = evaluate(**request) if "source" in request else run(**request)
        print(json.dumps(reply), flush=True)


if __name__ == "__main__":
    main()
