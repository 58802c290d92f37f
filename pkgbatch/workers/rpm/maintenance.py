"""What an upgrade or an autoremove stands for on this host. The manager itself is asked."""

from __future__ import absolute_import

import os

from pkgbatch.workers.answers import Unsolvable, standing
from pkgbatch.workers.edges import reach
from pkgbatch.workers.protocol import Want
from pkgbatch.workers.rpm.backend import Job, Moves, Request
from pkgbatch.workers.rpm.package import key, label
from pkgbatch.workers.rpm.selection import Choice
from pkgbatch.workers.sparing import skipped_note, why_spared

MYPY = False
if MYPY:
    from typing import Callable, Dict, List, Optional, Sequence, Set

    from pkgbatch.workers.rpm.backend import Backend, Catalogue
    from pkgbatch.workers.rpm.database import Database
    from pkgbatch.workers.rpm.package import Rpm


class Maintenance(object):
    def __init__(self, backend, catalogue, database):
        # type: (Backend, Catalogue, Database) -> None
        self._backend = backend
        self._catalogue = catalogue
        self._database = database

    def upgrade(self, want, choose):
        # type: (Want, Callable[[Sequence[Want]], List[Choice]]) -> Choice
        catalogue, installed = self._catalogue, self._database.by_name
        locks = self._backend.version_locks(list(installed))
        spared = {}  # type: Dict[str, str]
        for name, packages in installed.items():
            why = why_spared(want, name, *map(key, packages))
            if why or locks.get(name) == "exact":
                spared[name] = why or "held"
        due = set(catalogue.upgradable())
        # The manager does not even see the upgrades that the host rules out.
        for name in set(installed).difference(catalogue.names()).union(locks) - due:
            if catalogue.excludes("%s > %s" % (name, installed[name][-1].version)):
                spared[name] = "held" if name in locks else "excluded by the host"
                due.add(name)
        if want.target == "security":
            compare = self._backend.versions.compare
            due = {
                name
                for name, fixed in catalogue.security_fixes()
                if name in due and compare(fixed, installed[name][-1].version) > 0
            }

        whole = Request("upgrade host", want.target, [], None)
        moves = self._moves([whole], spared)
        if moves is None:  # the native command would fail, or move what must stay
            names = sorted(due.difference(spared))
            choices = choose([Want("name", name, "latest") for name in names])
            requests = self._feasible([], [r for c in choices for r in c.requests], spared)
            moves = self._moves(requests, spared) or Moves([], [], [])
            moving = _names(moves).intersection(installed)
            requests = [r for r in requests if not moving.isdisjoint(p.name for p in r.packages)]
        else:
            moving = _names(moves).intersection(installed)
            packages = [p for p in moves.incoming + moves.outgoing if p.name in moving]
            requests = [whole._replace(packages=packages)] if moving else []
        skipped = {name: spared.get(name, "kept back by the solver") for name in due - moving}
        keys = [key(package) for name in moving for package in installed[name]]
        return Choice(standing(not keys, keys, note=skipped_note(skipped)), requests)

    def _feasible(self, accepted, requests, spared):
        # type: (List[Request], List[Request], Dict[str, str]) -> List[Request]
        """The accepted, and as many of the others as can move while the spared ones stay."""
        if self._moves(accepted + requests, spared) is not None:
            return accepted + requests
        middle = len(requests) // 2
        for half in (requests[:middle], requests[middle:]) if middle else ():
            accepted = self._feasible(accepted, half, spared)
        return accepted

    def _moves(self, requests, spared):
        # type: (List[Request], Dict[str, str]) -> Optional[Moves]
        try:
            moves = self._backend.resolve(Job(requests, [], []), False)
        except Unsolvable:
            return None
        return moves if _names(moves).isdisjoint(spared) else None

    def autoremove(self, want):
        # type: (Want) -> Choice
        unused = self._catalogue.unneeded()
        kept = [label(package) for package in unused if self._stays(want, package)]
        edges = [
            {
                label(package): list(map(label, needs))
                for package, needs in zip(unused, self._catalogue.related(relation, unused, unused))
            }
            for relation in (("requires", "recommends") if kept else ())
        ]
        needed = set(reach(kept, edges))
        going = [package for package in unused if label(package) not in needed]
        requests = [Request("remove", "", going, None)] if going else []
        return Choice(standing(not going, map(key, going)), requests)

    def _stays(self, want, package):
        # type: (Want, Rpm) -> bool
        running = os.uname()[2].startswith(package.version.rpartition(":")[2])
        return bool(
            why_spared(want, package.name, key(package))
            or self._database[key(package)].held
            or package.name in self._backend.protected()
            or (running and package.name.startswith("kernel"))
        )


def _names(moves):
    # type: (Moves) -> Set[str]
    return {package.name for package in moves.incoming + moves.outgoing}
