"""`pkgbatch doctor`: what an install would find, without changing anything."""

import os
import platform
from argparse import Namespace
from contextlib import closing

from pkgbatch import __version__
from pkgbatch.cli.streams import say
from pkgbatch.engine.context import Context
from pkgbatch.errors import StartError
from pkgbatch.providers import registry
from pkgbatch.providers.interface import ProviderError
from pkgbatch.providers.native import NativeProvider
from pkgbatch.text import counted, scrub


def run(arguments: Namespace) -> bool:
    _tell("pkgbatch", f"{__version__}, on Python {platform.python_version()}")
    with closing(registry.create(arguments.provider)) as provider:
        _tell("provider", provider.name)
        silent = Context(True, "never", lock_timeout=0, prefetch=False, on_event=None, stop=None)
        _tell("manager", provider.start(silent))
        if isinstance(provider, NativeProvider):
            _tell("bindings", f"{provider.manager.bindings}, under {provider.interpreter}")
        try:
            database = provider.installed()
            trouble = database.trouble or provider.diagnose()
        except ProviderError as error:
            raise StartError(f"cannot read the package database: {error}") from None
    count = counted(sum(entry.present for entry in database.packages.values()), "package")
    _tell("database", f"{count}; {trouble or 'no trouble found'}")
    _tell(
        "privileges", "root" if os.geteuid() == 0 else "not root: only plan, validate and --dry-run"
    )
    return not trouble


def _tell(subject: str, finding: str) -> None:
    say(f"{subject + ':':<12}{scrub(finding)}")
