"""A package manager in memory, for the engine's policy. It also checks the order of its calls."""

import copy
import operator
import re
from collections import defaultdict
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

from pkgbatch.providers import (
    Commit,
    Database,
    Entry,
    Fault,
    Locked,
    Metadata,
    Provider,
    Solution,
    Standing,
    Unsolvable,
)

_COMPARISONS = {
    "=": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


def admits(constraint, version):
    return all(_COMPARISONS[sign](int(version), int(bound)) for sign, bound in constraint)


@dataclass(frozen=True)
class Build:
    """Relations read as in Debian: `a | b, c>=2`."""

    name: str
    version: str = "1"
    requires: str = ""
    recommends: str = ""
    conflicts: str = ""
    provides: str = ""
    essential: bool = False
    fault: str = ""
    """`script`, `untrusted`, or a download's `gone`."""

    def answers(self, relation):
        name, sign, bound = re.fullmatch(r"([^<>=]+)([<>=]*)(.*)", relation.strip()).groups()
        own = name == self.name and admits([(sign, bound)] if sign else [], self.version)
        return own or name == self.provides


@dataclass
class Machine:
    """What outlasts a run."""

    repository: list = field(default_factory=list)
    metadata: list = None
    """The repository as last fetched."""
    metadata_age: int = 0
    installed: dict = field(default_factory=dict)
    held: set = field(default_factory=set)
    automatic: set = field(default_factory=set)
    recommends: bool = True
    interrupted: list = field(default_factory=list)
    """The builds that a killed transaction left for a repair to finish."""
    busy: dict = field(default_factory=dict)
    """For how many more calls `lock`, `commit` and a `refresh` find a lock, and `fetch` and the
    `mirror` of the metadata a 503."""
    commits: list = field(default_factory=list)
    refreshes: int = 0
    dead: dict = field(default_factory=dict)
    """Maps a repository that cannot be read to `stale`, `skippable` or `required`."""

    def __post_init__(self):
        self.metadata = list(self.repository) if self.metadata is None else self.metadata

    def have(self, *relations, automatic=False):
        for relation in relations:
            build = next(build for build in self.repository if build.answers(relation))
            self.installed[build.name] = build
            if automatic:
                self.automatic.add(build.name)
        return self

    @property
    def versions(self):
        return {name: build.version for name, build in self.installed.items()}


class MemoryProvider(Provider):
    name, family = "memory", "apt"

    def __init__(self, machine=None):
        self.machine = machine or Machine()
        self.solves, self.loads, self.prefetched, self.closed = 0, 0, [], False
        self.release()

    def start(self, observer):
        return "memory 1"

    def recommends(self):
        return self.machine.recommends

    def admits(self, constraint, version):
        return admits(constraint, version)

    def overlap(self, one, other):
        return any(admits((*one, *other), version) for version in range(100))

    def installed(self):
        machine = self.machine
        self._seen = dict(machine.installed)
        entries = {name: self._entry(build) for name, build in self._seen.items()}
        trouble = "interrupted; repair it" if machine.interrupted else ""
        return Database(entries, trouble, bool(machine.interrupted))

    def _entry(self, build):
        return Entry((build.version,), "installed", build.name in self.machine.held)

    def inspect(self, wants):
        assert self._seen is not None, "`installed` comes before `inspect`"
        return [self._inspect(want) for want in wants]

    def _inspect(self, want):
        names = [want.target]
        if "*" in want.target:
            names = [name for name in self._seen if fnmatchcase(name, want.target)]
        there = [
            n for n in names if n in self._seen and admits(want.constraint, self._seen[n].version)
        ]
        if want.removes:
            return Standing("unmet" if there else "met", there or [want.target])
        provided = any(build.provides == want.target for build in self._seen.values())
        if provided or (there and want.ensure == "latest"):
            return Standing("unsure")
        return Standing("met" if there else "unmet", [want.target])

    def automatic(self, packages):
        return [name for name in packages if name in self.machine.automatic]

    def _is_busy(self, call):
        self.machine.busy[call] = (left := self.machine.busy.get(call, 0)) - 1
        return left > 0

    def lock(self):
        if self._is_busy("lock"):
            raise Locked("the lock is held by another manager")
        self.locked = True

    def repair(self):
        assert self.locked
        self.machine.installed.update((build.name, build) for build in self.machine.interrupted)
        self.machine.interrupted = []

    def load(self, wants, scope):
        machine = self.machine
        stale = scope.max_age is not None and machine.metadata_age >= scope.max_age
        if stale and self._is_busy("refresh"):
            raise Locked("the lists are held by another manager")
        if stale and not scope.dry_run:
            machine.metadata, machine.metadata_age = list(machine.repository), 0
            machine.refreshes += 1
        builds = machine.repository if stale else machine.metadata
        self._builds = sorted(builds, key=lambda build: -int(build.version))
        self._by_name = defaultdict(list)
        for build in self._builds:
            for name in (build.name, build.provides):
                self._by_name[name].append(build)
        self._weak = machine.recommends if scope.recommends is None else scope.recommends
        self._seen = dict(machine.installed)
        self.loads += 1
        if stale and self._is_busy("mirror"):
            return Metadata(True, [Fault("transient", [], "503 Service Unavailable", "main")])
        missing = [name for name, how in machine.dead.items() if how != "stale"]
        tried = machine.dead if stale else missing
        return Metadata(
            refreshed=stale,
            faults=[Fault("gone", [], f"{name} answers 404", name) for name in tried],
            missing=missing,
            required=[name for name in missing if machine.dead[name] == "required"],
            aliases={name: [f"{name}-file"] for name in tried},
        )

    def _candidates(self, want):
        builds = [b for b in self._by_name[want.target] if admits(want.constraint, b.version)]
        there = [b for b in self._seen.values() if b.answers(want.target)]
        if want.ensure == "latest":
            return builds[:1]
        return [b for b in there if admits(want.constraint, b.version)] or builds

    def survey(self, wants):
        assert self._builds is not None, "`load` comes before `survey` and `solve`"
        return [self._inspect(want) if want.removes else self._survey(want) for want in wants]

    def _survey(self, want):
        if not (builds := self._candidates(want)):
            return Standing("unknown", reason=f"no package is named {want.target}")
        verdict = "met" if self._seen.get(builds[0].name) == builds[0] else "unmet"
        return Standing(
            verdict, [builds[0].name], builds[0].version if want.ensure == "latest" else ""
        )

    def solve(self, wants, keep):
        self.solves, self._moves = self.solves + 1, None
        standings, decided = self.survey(wants), {name: self._seen.get(name) for name in keep}
        for want, standing in zip(wants, standings):
            for name in standing.packages if standing.verdict == "unmet" else ():
                build = None if want.removes else self._candidates(want)[0]
                if decided.setdefault(name, build) != build:
                    raise Unsolvable(f"no version of {name} meets all that is asked of it")
        if (decided := self._search(decided)) is None:
            raise Unsolvable("the dependencies cannot be met")
        for build in list(filter(None, decided.values())) if self._weak else ():
            for friend in self._answering(build.recommends, self._builds)[:1]:
                decided = self._search({friend.name: friend, **decided}) or decided
        self._moves = {name: b for name, b in decided.items() if b != self._seen.get(name)}
        self._named = {name for standing in standings for name in standing.packages}
        return self._solution([standing.packages for standing in standings])

    def _answering(self, relations, builds):
        alternatives = filter(None, re.split("[|,]", relations))
        return [build for relation in alternatives for build in builds if build.answers(relation)]

    def _search(self, decided):
        """Mend the first broken relation in each possible way, without undoing a decision."""
        present = [build for build in {**self._seen, **decided}.values() if build]
        for build in present:
            needs = filter(None, build.requires.split(","))
            unmet = next((need for need in needs if not self._answering(need, present)), None)
            rivals = self._answering(build.conflicts, present)
            if unmet or rivals:
                ways = [(b.name, b) for b in self._answering(unmet or "", self._builds)]
                ways += [(b.name, None) for b in [*([] if unmet else rivals[:1]), build]]
                tries = (self._search({**decided, n: b}) for n, b in ways if n not in decided)
                return next(filter(None, tries), None)
        return decided

    def _solution(self, targets):
        coming = list(filter(None, self._moves.values()))
        going = [self._seen[name] for name, build in self._moves.items() if not build]

        def related(relations, builds):
            return [build.name for build in self._answering(relations, builds)]

        self._requires = {build.name: related(build.requires, coming) for build in coming}
        attracts = {
            b.name: related(b.recommends, coming) + related(b.conflicts, going) for b in coming
        }
        for cause in going:
            attracts[cause.name] = [b.name for b in going if related(b.requires, [cause])]
        outcome = {name: self._entry(b) if b else Entry() for name, b in self._moves.items()}
        essential = [build.name for build in going if build.essential]
        return Solution(outcome, targets, self._requires, attracts, essential)

    def still_to_download(self):
        return {build.name: 10 for build in self._moves.values() if build}

    def fetch(self):
        if self._is_busy("fetch"):
            return [Fault("transient", [], "503 Service Unavailable")]
        coming = list(filter(None, self._moves.values()))
        kinds = {b.name: b.fault if b in self.machine.repository else "gone" for b in coming}
        return [
            Fault(k, [n], f"{n} is {k}") for n, k in kinds.items() if k in ("gone", "untrusted")
        ]

    def prefetch(self, wants):
        self.prefetched.append([want.target for want in wants])

    def load_and_prefetch(self, wants, scope):
        assert not self.locked
        self.prefetch(wants)

    def commit(self):
        """As dpkg, it stops at the first script that fails."""
        assert self.locked
        if self._is_busy("commit"):
            raise Locked("the database is held by another manager")
        self.machine.commits.append(sorted(self._moves))
        for name in sorted(self._moves, key=lambda name: (len(self._requires.get(name, ())), name)):
            if self._moves[name] and self._moves[name].fault == "script":
                return Commit(True, [Fault("script", [name], f"the script of {name} failed")])
            self._move(name)
        return Commit(started=True)

    def _move(self, name):
        machine = self.machine
        if name not in machine.installed and name not in self._named:
            machine.automatic.add(name)
        machine.held.discard(name)
        machine.installed.pop(name, None)
        if build := self._moves[name]:
            machine.installed[name] = build
        else:
            machine.automatic.discard(name)

    def salvage(self, new, unwanted):
        return []

    def mark(self, wanted, hold, release):
        assert self.locked
        assert self._builds is None, "`mark` has a lock and a release of its own"
        self.machine.automatic.difference_update(wanted)
        self.machine.held = self.machine.held.union(hold).difference(release)

    def release(self):
        self.locked, self._seen, self._builds, self._moves = False, None, None, None

    def close(self):
        self.closed = True


class PretendingProvider(MemoryProvider):
    def pretend(self):
        self.machine = copy.deepcopy(self.machine)
        for name in self._moves:
            self._move(name)
        return True
