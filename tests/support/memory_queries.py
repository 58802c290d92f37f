"""The manager in memory, with what serves queries, a dry run's sizes and architectures."""

import time
from fnmatch import filter as matching

from pkgbatch.protocol.records import Offer, Offers, Size
from tests.support.memory_upgrades import UpgradingProvider


class AnsweringProvider(UpgradingProvider):
    """A build takes as many kilobytes as its version says, and half of that to download."""

    abilities = frozenset(["maintenance", "queries", "sizes", "architectures"])

    def __init__(self, machine, fixes=(), architectures=("amd64",), usual=None):
        """`usual` maps a name to the version that another host would get, if not the newest."""
        super().__init__(machine, fixes)
        self.known = list(architectures)
        self._usual = usual or {}

    def offers(self, names, *, upgradable):
        everything = [name for name in self._by_name if name]
        keys = (
            self._seen
            if names is None
            else [k for n in names for k in matching(everything, n) or [n]]
        )
        return Offers(
            [self._offer(key) for key in sorted(keys)], time.time() - self.machine.metadata_age
        )

    def _offer(self, key):
        newest = next((build.version for build in self._by_name[key]), "")
        is_upgrade = key in self._seen and newest > self._seen[key].version
        usual = self._usual.get(key, newest)
        return Offer(
            key, newest, newest and "main", is_upgrade, is_upgrade and key in self._fixes, usual
        )

    def sizes(self):
        def kilobytes(build):
            return 1000 * int(build.version) if build else 0

        return {
            name: Size(kilobytes(new) // 2, kilobytes(new) - kilobytes(self._seen.get(name)))
            for name, new in self._moves.items()
        }

    def architectures(self):
        return self.known

    def add_architectures(self, names, *, dry_run):
        assert self.locked != dry_run
        self.known += [name for name in names if name != "unseen"]
