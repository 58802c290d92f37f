"""Times `pkgbatch list --upgradable` against the native command, on hosts with updates waiting."""

from __future__ import annotations

import shlex
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from statistics import median

from containers import images
from containers.podman import Container
from containers.stream9.hosts import mounts as stream9_mounts
from tools.benchmark import hosts

_STOPWATCH = "/opt/pkgbatch/bin/python -I /benchmark/stopwatch.py time"


def rows(runs: int) -> Iterator[str]:
    for suite in ("bookworm", "trixie"):
        yield _row(suite, images.behind(suite), {}, "apt list --upgradable", runs)
    for provider in ("dnf", "dnf5"):
        native = f"{provider} check-update || [ $? = 100 ]"
        yield _row(provider, hosts.stream9_alone(provider), stream9_mounts(), native, runs)


def _row(name: str, image: str, mounts: dict[str, Path], native: str, runs: int) -> str:
    ours = f"pkgbatch list --upgradable --provider {native.split()[0]}"
    volumes = {"/benchmark": Path(__file__).parent, **mounts}
    with closing(Container(image, mounts=volumes)) as container:

        def seconds(command: str) -> float:
            return float(container.sh(f"{_STOPWATCH} {shlex.quote(command)}"))

        # The first pair fills the managers' caches, and does not count.
        pairs = [(seconds(native), seconds(ours)) for _ in range(runs + 1)][1:]
        count = len(container.sh(ours).splitlines()) - 1
    theirs, own = map(median, zip(*pairs))
    ratios = sorted(mine / other for other, mine in pairs)
    ratio = f"{median(ratios):.2f} ({ratios[0]:.2f} to {ratios[-1]:.2f})"
    return f"| {name} | {count} upgrades | {theirs:.2f} s | {own:.2f} s | {ratio} |"
