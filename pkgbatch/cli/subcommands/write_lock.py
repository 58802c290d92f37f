"""`lock` writes the lock file of a plan, and shows how it differs from the previous one."""

from __future__ import annotations

import gc
import os
import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import closing

import pkgbatch
from pkgbatch import Lock, LockError
from pkgbatch.cli.inputs import files_read_by, load_plan
from pkgbatch.cli.monitoring import Interruption, display_for
from pkgbatch.cli.streams import say
from pkgbatch.cli.subcommands import FAILED, OK
from pkgbatch.output import OutputFile
from pkgbatch.text import counted, one_line


def lock(arguments: Namespace) -> int:
    plan = load_plan(arguments)
    output = OutputFile(arguments.output, files_read_by(plan))
    path = output.path
    # The old file is read even for an upgrade, so that nothing but a lock is ever replaced.
    has_contents = not output.is_stream and os.path.exists(path) and os.path.getsize(path)
    previous = Lock.read(path) if has_contents else None
    gc.enable()
    interruption = Interruption()
    try:
        with closing(display_for(sys.stderr)) as display:
            locked = pkgbatch.lock(
                plan,
                previous,
                upgrade=arguments.upgrade,
                archives=arguments.archives,
                provider=arguments.provider,
                refresh=arguments.refresh,
                ignore_repositories=arguments.ignore_repository,
                on_event=display.handle,
                stop=interruption,
            )
    except LockError as error:
        say(f"error: the plan cannot be locked, and {one_line(path)} is as it was", sys.stderr)
        say(str(error), sys.stderr)
        return FAILED
    interruption.restore_signals()
    with output.writing():
        locked.write(path)
    if previous:
        for line in _differences(previous, locked):
            say(line)
    summary = f"Locked {counted(len(locked.packages), 'package')} in {one_line(path)}."
    if arguments.archives:
        summary += f" Their files are in {one_line(arguments.archives)}."
    say(summary, sys.stderr if output.is_standard_output else sys.stdout)
    return OK


def _differences(old: Lock, new: Lock) -> Iterator[str]:
    before = {(p.name, p.version): p.checksum for p in old.packages}
    after = {(p.name, p.version): p.checksum for p in new.packages}
    for name, version in sorted(before.keys() | after.keys()):
        if (name, version) not in after or (name, version) not in before:
            yield f"{'+' if (name, version) in after else '-'} {name} {version}"
        elif _checksums_differ(before[name, version], after[name, version]):
            yield f"! {name} {version} has another checksum"


def _checksums_differ(one: str | None, other: str | None) -> bool:
    """Compares two checksums. One that is missing, or of another algorithm, proves nothing."""
    return bool(one and other and one != other and one.split(":")[0] == other.split(":")[0])
