"""`pkgbatch doctor`: what an install would find, without changing anything."""

import os
import platform
from argparse import Namespace
from contextlib import closing

from pkgbatch import StartError, __version__
from pkgbatch.cli.commands import FAILED, OK
from pkgbatch.cli.streams import say
from pkgbatch.providers import CanDiagnose, Provider, ProviderError, Scope, Scrubber, create
from pkgbatch.text import counted, listing, scrub


class _Silent:
    stopping = False
    scrubber = Scrubber()

    def progress(self, phase: str, package: str, fraction: float) -> None:
        """The findings are all that the doctor prints."""


def run(arguments: Namespace) -> int:
    _tell("pkgbatch", f"{__version__}, on Python {platform.python_version()}")
    with closing(create(arguments.provider)) as provider:
        _tell("provider", provider.name)
        _tell("manager", provider.start(_Silent()))
        try:
            database = provider.installed()
            trouble, details = database.trouble, {}
            if isinstance(provider, CanDiagnose):
                trouble, details = trouble or provider.diagnose(), provider.details()
        except ProviderError as error:
            raise StartError(f"cannot read the package database: {error}") from None
        for subject, fact in details.items():
            _tell(subject, fact)
        count = counted(sum(entry.present for entry in database.packages.values()), "package")
        _tell("database", f"{count}; {trouble or 'no trouble found'}")
        _tell("holds", listing(k for k, e in database.packages.items() if e.held) or "none")
        _tell("privileges", "root" if os.geteuid() == 0 else "not root, so nothing can be changed")
        loaded = _tell_of_repositories(provider)
    return OK if loaded and not trouble else FAILED


def _tell_of_repositories(provider: Provider) -> bool:
    """Refreshes them as a dry run does, into a private copy. Returns whether the sources load."""
    try:
        faults = provider.load([], Scope(max_age=0, dry_run=True)).faults
    except ProviderError as error:
        _tell("repositories", str(error))
        return False
    finally:
        provider.release()
    for finding in [fault.message for fault in faults] or ["all can be read"]:
        _tell("repositories", finding)
    return True


def _tell(subject: str, finding: str) -> None:
    say(f"{subject + ':':<14}{scrub(finding)}")
