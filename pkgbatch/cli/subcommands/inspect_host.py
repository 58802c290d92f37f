"""`export` and `doctor` describe this host, and change nothing on it."""

from __future__ import annotations

import json
import os
import platform
import sys
from argparse import Namespace
from contextlib import closing
from typing import Any

import pkgbatch
from pkgbatch import StartError, __version__
from pkgbatch.cli.monitoring import SilentObserver
from pkgbatch.cli.streams import say
from pkgbatch.cli.subcommands import FAILED, OK
from pkgbatch.output import OutputFile
from pkgbatch.providers import Provider, ProviderError, Scope, create
from pkgbatch.text import counted, listing, scrub


def export(arguments: Namespace) -> int:
    file = OutputFile(arguments.output) if arguments.output else None
    plan = pkgbatch.export(provider=arguments.provider)
    for warning in plan.warnings:
        say(f"warning: {warning}", sys.stderr)
    lines = ",\n".join(f"  {json.dumps(_short_form(state))}" for state in plan.states)
    text = f'{{"states": [\n{lines}\n]}}'
    if file:
        file.write(f"{text}\n")
    else:
        say(text)
    return OK


def _short_form(state: pkgbatch.State) -> dict[str, Any]:
    """Returns the state as a person would write it, with each item as NAME or NAME=VERSION."""
    if not isinstance(state, pkgbatch.PackageState):
        return state.model_dump(exclude_unset=True)
    items = [f"{i.name}={i.version}" if i.version else i.name for i in state.packages]
    return {**state.model_dump(exclude_unset=True), "packages": items}


def doctor(arguments: Namespace) -> int:
    _show("pkgbatch", f"{__version__}, on Python {platform.python_version()}")
    with closing(create(arguments.provider)) as provider:
        _show("provider", provider.name)
        _show("manager", provider.start(SilentObserver()))
        try:
            database = provider.installed()
            trouble = database.trouble or provider.diagnose()
            details = provider.details()
        except ProviderError as error:
            raise StartError(f"cannot read the package database: {error}") from None
        for subject, fact in details.items():
            _show(subject, fact)
        count = counted(sum(entry.present for entry in database.packages.values()), "package")
        _show("database", f"{count}; {trouble or 'no trouble found'}")
        _show("holds", listing(k for k, e in database.packages.items() if e.held) or "none")
        if modules := [f"{name} {s.choice}" for name, s in sorted(database.modules.items())]:
            _show("modules", listing(modules))
        _show("privileges", "root" if os.geteuid() == 0 else "not root, so nothing can be changed")
        loaded = _check_repositories(provider)
    return OK if loaded and not trouble else FAILED


def _check_repositories(provider: Provider) -> bool:
    """Refreshes into a private copy, as a dry run does. Returns whether the repositories load."""
    try:
        faults = provider.load([], Scope(max_age=0, dry_run=True)).faults
    except ProviderError as error:
        _show("repositories", str(error))
        return False
    finally:
        provider.release()
    for finding in [fault.message for fault in faults] or ["all can be read"]:
        _show("repositories", finding)
    return True


def _show(subject: str, finding: str) -> None:
    say(f"{subject + ':':<14}{scrub(finding)}")
