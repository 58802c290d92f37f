"""Lists real Debian packages for tests, and builds an image that has their archives."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from containers import images

# None depends on another, so each state has its own change and its own place in the order.
SMALL = (
    *("jq", "tree", "hello", "figlet", "sl", "bc", "dc", "ed", "pv", "time"),
    *("lsof", "psmisc", "ncdu", "pwgen", "dos2unix", "zip", "unzip", "lz4", "lzop", "pigz"),
    *(
        "ascii",
        "cpio",
        "diffstat",
        "whois",
        "sysvbanner",
        "rlwrap",
        "tofrodos",
        "mtools",
        "nano",
        "less",
    ),
)
SERVER = (
    *("nginx", "postgresql", "redis-server", "git", "build-essential", "python3-dev"),
    *("vim", "rsync", "curl", "tmux", "htop", "jq"),
)
SERVICES = (
    *("nginx", "postgresql", "redis-server", "mariadb-server"),
    *("php-fpm", "default-jre-headless", "git", "build-essential"),
)
WORKSTATION = ("ffmpeg", "imagemagick", "graphviz", "pandoc", "ruby", "nodejs")
# A package's documentation folder comes and goes with it.
CHECK = (
    "for p in {present}; do test -e /usr/share/doc/$p || exit 1; done; "
    "for p in {absent}; do test ! -e /usr/share/doc/$p || exit 1; done"
)


def roles(packages: Sequence[str], check: str) -> list[dict[str, Any]]:
    """Returns roles of three packages, a step that requires them, and two that require the step.

    `check` is the step's command, with {present} and {absent} in place of the names.
    """
    states: list[dict[str, Any]] = []
    for start in range(0, len(packages), 5):
        first, second = packages[start : start + 3], packages[start + 3 : start + 5]
        step, done = f"configure{start // 5}", f"/tmp/configured{start // 5}"
        command = check.format(present=" ".join(first), absent=" ".join(second))
        states += [{"id": name, "packages": [name]} for name in first]
        states.append(
            {
                "id": step,
                "run": f"{command} && touch {done}",
                "creates": done,
                "require": list(first),
            }
        )
        states += [{"id": name, "packages": [name], "require": [step]} for name in second]
    return states


def with_archives(name: str, base: str) -> str:
    script = f"""
        echo 'APT::Install-Recommends "false";' > /etc/apt/apt.conf.d/lean
        apt-get update
        apt-get install -y --download-only {" ".join(SMALL)} msmtp-mta
    """
    return images.derive(f"{name}-archives", base, script, network="host")
