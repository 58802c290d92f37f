"""This module keeps a worker out of the systemd unit that pkgbatch runs in."""

from __future__ import annotations

import os

from pkgbatch.providers.managers import find_command


def own_scope() -> list[str]:
    """Returns the command to start a worker with, if systemd runs.

    Stopping a unit kills every process in it, and an upgrade may itself restart ours.
    """
    command = (
        os.geteuid() == 0 and os.path.isdir("/run/systemd/system") and find_command("systemd-run")
    )
    return [command, "--scope", "--quiet", "--description=pkgbatch worker", "--"] if command else []
