"""The manager in memory, with exact builds, package files and marks: what locks and undo need."""

import hashlib
import tempfile
from pathlib import Path

from pkgbatch.protocol import records
from pkgbatch.providers import Standing, Unsolvable
from tests.support.memory import Build, PretendingProvider


def contents(build):
    """Of its package file."""
    return f"{build.name} {build.version} {build.requires}".encode()


def checksum(build):
    return f"sha256:{hashlib.sha256(contents(build)).hexdigest()}"


def read_file(path):
    name, version, requires = Path(path).read_text().split(" ", 2)
    return Build(name, version, requires)


class LockingProvider(PretendingProvider):
    """`before_load` is called with the number of each load, to play another process or a fault."""

    abilities = frozenset(["locks", "sources", "maintenance"])

    def __init__(self, machine, urls=None, before_load=lambda number: None):
        super().__init__(machine)
        self._real_machine = machine
        self._refreshed = False
        self._urls = urls or {}
        self._before_load = before_load
        self._folder = tempfile.TemporaryDirectory()

    def close(self):
        """`lock` may start again, and must then see the real machine."""
        super().close()
        self.machine = self._real_machine

    def load(self, wants, scope):
        self._before_load(self.loads)
        self._refreshed |= scope.max_age == 0  # A dry run keeps what it has fetched until it ends.
        metadata = super().load(wants, scope._replace(max_age=0) if self._refreshed else scope)
        self._offered = list(self._builds)
        self._offer_saved(scope)
        for name in dict(scope.pins):
            named = [build for build in self._builds if build.name == name]
            others = [build for build in named if (name, build.version) not in scope.pins]
            if len(others) < len(named):
                self._builds = [build for build in self._builds if build not in others]
        for name, builds in self._by_name.items():
            self._by_name[name] = [build for build in builds if build in self._builds]
        return metadata

    def _offer_saved(self, scope):
        assert (scope.saved, scope.offline) == ((), False), "it has not declared that ability"

    def inspect(self, wants):
        if self._seen is None:  # A download is inspected before the database is read.
            self.installed()
        return super().inspect(wants)

    def _inspect(self, want):
        if want.kind == "upgrade":
            return Standing("unsure")
        if want.kind != "file":
            return super()._inspect(want)
        build = read_file(want.target)
        verdict = "met" if self._seen.get(build.name) == build else "unmet"
        return Standing(verdict, [build.name], build.version)

    def _candidates(self, want):
        return [read_file(want.target)] if want.kind == "file" else super()._candidates(want)

    def _survey(self, want):
        if want.kind == "file":
            return self._inspect(want)
        if want.kind != "upgrade":
            return super()._survey(want)
        keys = [own.target for own in self._upgrades(want)]
        return Standing("unmet" if keys else "met", keys)

    def _upgrades(self, want):
        spared = self.machine.held.union(dict(want.left_alone))
        return [
            want._replace(kind="name", target=name)
            for name, build in self._seen.items()
            if name not in spared
            and any(int(other.version) > int(build.version) for other in self._by_name[name])
        ]

    def solve(self, wants, keep):
        parts = [self._upgrades(want) if want.kind == "upgrade" else [want] for want in wants]
        try:
            solution = super().solve([want for part in parts for want in part], keep)
        except Unsolvable as error:
            builds = (b for part in parts for w in part for b in self._candidates(w)[:1])
            needs = ",".join(build.requires for build in builds)
            raise error.about(b.name for b in self._answering(needs, self._offered)) from None
        targets = iter(solution.targets)
        merged = [[key for _ in part for key in next(targets)] for part in parts]
        return solution._replace(targets=merged)

    def _describe(self, build, needs=()):
        origin = ("main", checksum(build)) if build in self._offered else ("", "")
        return records.Build(build.name, build.version, "all", *origin, needs)

    def incoming(self):
        return [self._describe(build) for build in self._moves.values() if build]

    def fetch(self):
        offered = [build for build in self._offered if self._moves.get(build.name) == build]
        moves, self._moves = self._moves, {build.name: build for build in offered}
        try:
            return super().fetch()
        finally:
            self._moves = moves

    def archives(self):
        return {name: [self._file(build)] for name, build in self._moves.items() if build}

    def closure(self, packages):
        keys, builds = [key for key in packages if key in self._seen], []
        for key in keys:
            build = self._seen[key]
            suppliers = self._answering(f"{build.requires},{build.recommends}", self._seen.values())
            needs = sorted({supplier.name for supplier in suppliers})
            builds.append(self._describe(build, needs))
            keys += [need for need in needs if need not in keys]
        return builds

    def cached(self, package, version):
        return ""

    def obtainable(self, builds):
        offered = {(build.name, build.version) for build in self._offered}
        return [build for build in builds if (build.key, build.version) in offered]

    def _file(self, build):
        path = Path(self._folder.name, f"{build.name}_{build.version}.deb")
        path.write_bytes(contents(build))
        return str(path)

    def download(self, url, *, verified):
        return self._file(self._urls[url])

    def identify(self, path):
        return checksum(read_file(path))

    def has_build(self, package, build):
        return checksum(self.machine.installed[package]) == build

    def read_sources(self):
        """It has no repository files that could be broken."""

    def layout(self):
        nowhere = f"{self._folder.name}/nowhere"
        return records.Layout(nowhere, nowhere, nowhere)

    def reboot_required(self):
        return False

    def mark_automatic(self, packages):
        self.machine.automatic.update(packages)
