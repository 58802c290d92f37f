"""This module is the worker's way to debconf. Most runs have no answers, so it imports late."""

import re
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any, Collection, ContextManager, Dict, List, Optional, Sequence

from pkgbatch.protocol.records import Judgement, Scripts
from pkgbatch.protocol.secret import Secret
from pkgbatch.workers.apt.database.dpkg import DpkgDatabase
from pkgbatch.workers.runtime import system

if TYPE_CHECKING:
    from pkgbatch.workers.apt.debconf.control_files import HostPackages
    from pkgbatch.workers.apt.debconf.preseeding import Preseeding

_PASSWORDS = "/var/cache/debconf/passwords.dat"


class DebconfAnswers:
    """Serves one worker. `archives` maps incoming keys to files, and `own` has a state's keys."""

    def __init__(self) -> None:
        self._preseeding: Optional[Preseeding] = None

    def archives_at_hand(self, cache: Any, versions: Sequence[Any]) -> Dict[str, str]:
        from pkgbatch.workers.apt.debconf.control_files import archives_at_hand

        return archives_at_hand(cache, versions)

    def judge(
        self, scripts: Scripts, own: Sequence[str], archives: Dict[str, str], dry_run: bool
    ) -> Judgement:
        from pkgbatch.workers.apt.debconf.judging import judge

        with system.environment(scripts.variables):
            return judge(scripts.answers, _packages(archives), own, dry_run)

    def preseed(self, scripts: Scripts, archives: Dict[str, str], moving: Collection[str]) -> None:
        """Stores the answers for the packages that a transaction is about to move."""
        if not scripts.answers:
            return
        from pkgbatch.workers.apt.debconf.preseeding import Preseeding

        self._preseeding = Preseeding(scripts.answers, _packages(archives), moving)
        self._preseeding.store()

    def in_force(self) -> ContextManager[Any]:
        return self._preseeding.in_force() if self._preseeding else ExitStack()

    def withdraw(self) -> None:
        """Takes back the stored answers of packages that a failed transaction did not install."""
        if self._preseeding:
            entries = DpkgDatabase().entries
            self._preseeding.withdraw([key for key, entry in entries.items() if entry.present])

    def give(self, scripts: Scripts, own: Sequence[str]) -> Judgement:
        from pkgbatch.workers.apt.debconf.reconfiguring import reconfigure

        return reconfigure(scripts.answers, _packages({}), own)


def _packages(archives: Dict[str, str]) -> "HostPackages":
    from pkgbatch.workers.apt.debconf.control_files import HostPackages

    return HostPackages(DpkgDatabase(), archives)


def stored_passwords() -> List[Secret]:
    """Returns debconf's passwords for masking, since a script may print one of an earlier run."""
    try:
        with open(_PASSWORDS, encoding="utf-8", errors="surrogateescape") as stream:
            return list(map(Secret, re.findall(r"^Value: (.+)", stream.read(), re.MULTILINE)))
    except FileNotFoundError:
        return []
