"""Runs inside a container: one JSON command a line. Far quicker than a `podman exec` for each."""

import json
import subprocess
import sys
import tempfile


def main() -> None:
    for line in sys.stdin:
        request = json.loads(line)
        # Files, not pipes: a command may leave a process behind that holds them.
        with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
            command = [
                "timeout",
                "--signal=KILL",
                str(request["timeout"]),
                "sh",
                "-c",
                request["script"],
            ]
            code = subprocess.run(
                command, input=request["input"].encode(), stdout=out, stderr=err
            ).returncode
            out.seek(0)
            err.seek(0)
            reply = [code, out.read().decode(errors="replace"), err.read().decode(errors="replace")]
        print(json.dumps(reply), flush=True)


if __name__ == "__main__":
    main()
