"""Starts containers, and runs commands in them."""

from __future__ import annotations

import json
import shlex
import shutil
import subprocess
import uuid
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from tools.programs import call as call

HERE = Path(__file__).parent
# crun and podman's default limits both fail in some sandboxes; these work everywhere.
PODMAN = ["podman", *(["--runtime", "runc"] if shutil.which("runc") else [])]
LIMITS = ["--ulimit", "nofile=4096:4096", "--ulimit", "nproc=4096:4096"]


class Done(NamedTuple):
    code: int
    out: str
    err: str


class Container:
    """A container has no network unless it is given one, and is deleted when it is closed."""

    def __init__(
        self,
        image: str,
        *,
        mounts: Mapping[str, Path] | None = None,
        network: str = "none",
        options: Sequence[str] = (),
        systemd: bool = False,
    ) -> None:
        self.name = f"pkgbatch-{uuid.uuid4().hex[:12]}"
        self._systemd = systemd
        volumes = {"/harness": HERE, **(mounts or {})}
        start = [
            *(*PODMAN, "run", "--rm", "--pull=never", f"--name={self.name}"),
            *("--log-driver=none", "--security-opt=label=disable", f"--network={network}"),
            *LIMITS,
            *options,
            *(f"--volume={source}:{target}:ro" for target, source in volumes.items()),
        ]
        # The shell stays, and as process 1 it reaps orphans.
        agent = ["sh", "-c", "/opt/pkgbatch/bin/python -I /harness/agent.py; exit"]
        if systemd:
            call(*start, "--detach", "--systemd=always", image, "/lib/systemd/systemd")
            command = [*PODMAN, "exec", "--interactive", self.name, *agent]
        else:
            command = [*start, "--interactive", image, *agent]
        self._process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )
        if systemd:
            self.wait_until("systemctl is-system-running | grep -qE 'running|degraded'")

    def run(self, script: str, *, stdin: str = "", timeout: int = 180) -> Done:
        return Done(*self._ask({"script": script, "stdin": stdin, "timeout": timeout}))

    def evaluate(self, source: str) -> Any:
        """Runs Python in the agent's own process, and returns what that assigns to `result`."""
        return self._ask({"source": source})

    def _ask(self, request: Mapping[str, object]) -> Any:
        assert self._process.stdin
        assert self._process.stdout
        print(json.dumps(request), file=self._process.stdin, flush=True)
        if not (reply := self._process.stdout.readline()):
            raise RuntimeError(f"the container {self.name} is not running")
        return json.loads(reply)

    def sh(self, script: str, *, stdin: str = "", timeout: int = 180) -> str:
        """Runs a script and returns its output. Raises unless every command succeeds."""
        done = self.run(f"set -e\n{script}", stdin=stdin, timeout=timeout)
        if done.code:
            raise RuntimeError(
                f"exit {done.code} from: {script}\n{done.out[-3000:]}{done.err[-3000:]}"
            )
        return done.out

    def wait_until(self, condition: str) -> None:
        self.sh(f"until {condition}; do sleep 0.05; done", timeout=60)

    def write(self, path: str, text: str) -> None:
        self.sh(
            f"mkdir -p {shlex.quote(str(Path(path).parent))}; cat > {shlex.quote(path)}", stdin=text
        )

    def close(self) -> None:
        self._process.communicate()
        if self._systemd:
            call(*PODMAN, "rm", "--force", "--time=0", self.name)
