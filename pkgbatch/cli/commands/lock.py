"""`pkgbatch lock`."""

from __future__ import annotations

import gc
import os
import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import closing

from pkgbatch import Lock, LockError, lock
from pkgbatch.cli.commands import FAILED, OK
from pkgbatch.cli.files import inputs_of, load_plan
from pkgbatch.cli.running import Interruption, display_for
from pkgbatch.cli.streams import say
from pkgbatch.output import OutputFile
from pkgbatch.text import counted, one_line


def run(arguments: Namespace) -> int:
    plan = load_plan(arguments, warn=False)
    output = OutputFile(arguments.output, inputs_of(plan))
    path = output.path
    # It is read even for an upgrade, so that nothing but a lock is ever replaced.
    has_contents = not output.is_stream and os.path.exists(path) and os.path.getsize(path)
    previous = Lock.read(path) if has_contents else None
    gc.enable()
    interruption = Interruption()
    try:
        with closing(display_for(sys.stderr, None)) as display:
            locked = lock(
                plan,
                previous,
                upgrade=arguments.upgrade,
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
    interruption.end()
    with output.writing():
        locked.write(path)
    if previous:
        for line in _differences(previous, locked):
            say(line)
    summary = f"Locked {counted(len(locked.packages), 'package')} in {one_line(path)}."
    say(summary, sys.stderr if output.is_standard_output else sys.stdout)
    return OK


def _differences(old: Lock, new: Lock) -> Iterator[str]:
    before, after = ({(p.name, p.version): p.checksum for p in x.packages} for x in (old, new))
    for name, version in sorted(before.keys() | after.keys()):
        if (name, version) not in after or (name, version) not in before:
            yield f"{'+' if (name, version) in after else '-'} {name} {version}"
        elif _contradict(before[name, version], after[name, version]):
            yield f"! {name} {version} has another checksum"


def _contradict(one: str | None, other: str | None) -> bool:
    """A missing checksum, or one of another kind, says nothing about the file."""
    if not one or not other:
        return False
    return one != other and one.partition(":")[0] == other.partition(":")[0]
