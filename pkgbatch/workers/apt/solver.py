"""Marks a batch's wants in apt's dependency cache, and resolves them together."""

from contextlib import suppress
from itertools import filterfalse
from typing import Any, Dict, List, Sequence

import apt_pkg

from ..records import REMOVALS, Entry, Unsolvable, Want
from .database import Database
from .relations import Relations
from .selection import Choice, Selection, key, spelt


class Solver:
    def __init__(self, cache: Any, database: Database) -> None:
        self.depcache = apt_pkg.DepCache(cache)
        self._cache = cache
        self._database = database
        self._selection = Selection(cache, self.depcache, database)
        self._choices: Dict[Want, Choice] = {}
        self._marked = False

    def choose(self, wants: Sequence[Want]) -> List[Choice]:
        for want in wants:
            if want not in self._choices:
                self._clear()  # a choice reads the candidates, which a solve changes
                self._choices[want] = self._selection.choose(want)
        return [self._choices[want] for want in wants]

    def solve(self, wants: Sequence[Want], keep: Sequence[str]) -> Dict[str, Any]:
        choices = self.choose(wants)
        installs: Dict[str, List[Any]] = {}
        removals: Dict[str, bool] = {}
        for want, choice in zip(wants, choices):
            if choice.standing.verdict == "met":
                continue
            if choice.standing.verdict != "unmet":
                raise Unsolvable(choice.standing.reason)
            for name in choice.standing.packages:
                if want.ensure in REMOVALS:
                    removals[name] = removals.get(name, False) or want.ensure == "purged"
                else:
                    shared = {version.id for version in installs.get(name, choice.versions)}
                    installs[name] = [v for v in choice.versions if v.id in shared]
        for name, versions in installs.items():
            if not versions or name in removals:
                raise Unsolvable(f"no version of {name} meets all that is asked of it")

        self._clear()
        self._marked = True
        self._resolve([versions[0] for versions in installs.values()], removals, keep)
        return self._solution(choices)

    def _clear(self) -> None:
        if self._marked:
            self.depcache.init()
            self._marked = False

    def _resolve(self, versions: List[Any], removals: Dict[str, bool], keep: Sequence[str]) -> None:
        depcache = self.depcache
        resolver = apt_pkg.ProblemResolver(depcache)
        with apt_pkg.ActionGroup(depcache):
            for package in filter(None, map(self._selection.package, keep)):
                depcache.mark_keep(package)
                resolver.protect(package)
            for name, purge in removals.items():
                depcache.mark_delete(self._cache[name], purge)
                resolver.protect(self._cache[name])
                resolver.remove(self._cache[name])
            # Every request is in place before any dependency is, or apt drops the earlier ones.
            for version in versions:
                depcache.set_candidate_ver(version.parent_pkg, version)
                depcache.mark_install(version.parent_pkg, False)
                if self._database.status.get(key(version.parent_pkg)) == "half-installed":
                    depcache.set_reinstall(version.parent_pkg, True)
                resolver.protect(version.parent_pkg)
            for version in versions:
                depcache.mark_install(version.parent_pkg, True)
            if depcache.broken_count:
                with suppress(apt_pkg.Error):  # what stays broken says more than this error
                    resolver.resolve(True)
        self._verify(versions, removals)

    def _verify(self, versions: List[Any], removals: Dict[str, bool]) -> None:
        relations = Relations(self.depcache)
        if self.depcache.broken_count:
            broken = (p for p in self._cache.packages if self.depcache.is_inst_broken(p))
            raise Unsolvable(relations.explain(broken))
        refused = [v.parent_pkg for v in versions if not relations.will_have(v)]
        refused += [
            self._cache[n] for n in removals if not self.depcache.marked_delete(self._cache[n])
        ]
        if refused:
            raise Unsolvable(f"apt will not change {', '.join(map(key, refused))}")

    def moved(self) -> List[Any]:
        return list(filterfalse(self.depcache.marked_keep, self._cache.packages))

    def _solution(self, choices: List[Choice]) -> Dict[str, Any]:
        depcache = self.depcache
        moved = {key(package): package for package in self.moved()}
        for name, package in list(moved.items()):
            # Pulled in for an alternative that the resolver then gave up.
            if depcache.marked_install(package) and depcache.is_garbage(package):
                depcache.mark_keep(moved.pop(name))
        # dpkg configures these in any transaction, asked or not.
        pending = {name: self._cache[name] for name in self._database.broken() if name not in moved}
        relations = Relations(depcache)
        outcome = {}
        for name, package in {**pending, **moved}.items():
            version = relations.future(package)
            outcome[name] = Entry((spelt(version),), "installed", False) if version else None
        requires, attracts = relations.edges({**pending, **moved})
        return {
            "outcome": outcome,
            "targets": [choice.standing.packages for choice in choices],
            "requires": requires,
            "attracts": attracts,
            "protected": [name for name, p in moved.items() if p.essential or p.important],
        }
