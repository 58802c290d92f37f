"""`pkgbatch doctor`: what an install would find, without changing anything."""

import os
import platform
from argparse import Namespace
from contextlib import closing

from pkgbatch import StartError, __version__
from pkgbatch.cli.streams import say
from pkgbatch.providers import CanDiagnose, ProviderError, create
from pkgbatch.text import counted, scrub


class _Silent:
    stopping = False

    def progress(self, phase: str, package: str, fraction: float) -> None:
        """The doctor downloads and installs nothing."""


def run(arguments: Namespace) -> bool:
    _tell("pkgbatch", f"{__version__}, on Python {platform.python_version()}")
    with closing(create(arguments.provider)) as provider:
        _tell("provider", provider.name)
        _tell("manager", provider.start(_Silent()))
        for subject, fact in (
            provider.details().items() if isinstance(provider, CanDiagnose) else ()
        ):
            _tell(subject, fact)
        try:
            database = provider.installed()
            trouble = database.trouble
            if not trouble and isinstance(provider, CanDiagnose):
                trouble = provider.diagnose()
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
