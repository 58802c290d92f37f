"""This module finds the packages that an upgrade or an autoremove of the whole host would move."""

import os
from functools import partial

from pkgbatch.protocol.edges import reach
from pkgbatch.protocol.halving import try_in_halves
from pkgbatch.protocol.names import is_excluded, why_left_alone
from pkgbatch.protocol.records import Update, Want
from pkgbatch.workers.replies import NoSolution, autoremoval, refused, standing
from pkgbatch.workers.rpm.backend import Choice, Moves, SolverJob, SolverRequest
from pkgbatch.workers.rpm.database import dry_run_copy
from pkgbatch.workers.rpm.nevra import key, label

MYPY = False
if MYPY:
    from typing import Callable, Dict, List, Optional, Sequence, Set, Tuple

    from pkgbatch.workers.rpm.backend import Backend
    from pkgbatch.workers.rpm.catalogue import Catalogue
    from pkgbatch.workers.rpm.database.rpmdb import RpmDatabase
    from pkgbatch.workers.rpm.nevra import Rpm
    from pkgbatch.workers.rpm.solving.security import SecurityFixes

    Attempt = Callable[[List[SolverRequest]], Optional[Moves]]

_NO_ADVISORIES = (
    "no repository publishes advisories, so no fix can be told from another update; "
    "use `upgrade: all`"
)


class WholeHostSelection(object):
    """Makes the `Choice` for such a want, and leaves held and excluded packages alone."""

    def __init__(self, backend, catalogue, database, security):
        # type: (Backend, Catalogue, RpmDatabase, SecurityFixes) -> None
        self._backend = backend
        self._catalogue = catalogue
        self._database = database
        self._security = security

    def upgrade(self, want, choose):
        # type: (Want, Callable[[Sequence[Want]], List[Choice]]) -> Choice
        """Asks for the native upgrade. If that cannot be had, it asks for the packages that can."""
        installed = self._database.by_name
        if want.target == "security" and not self._catalogue.has_advisories():
            return Choice(refused("unsupported", _NO_ADVISORIES), [])
        staying, updates = self._due(want)
        whole = SolverRequest("upgrade host", want.target, [], None)
        moves = self._try_resolve([whole], want, staying)
        if moves is None:  # The native command would fail, or move what must stay.
            hidden = self._ruled_out(want, staying)
            attempt = partial(self._try_resolve, want=want, staying=staying, hidden=hidden)
            requests = self._partial(whole, attempt)
            if requests is None:
                names = sorted(set(updates).difference(staying))
                choices = choose([Want("name", name, "latest") for name in names])
                each = [request for choice in choices for request in choice.requests]
                requests = _feasible(each, attempt)
            moves = attempt(requests) or Moves([], [], [])
            moving = _names(moves).intersection(installed)
            requests = [r for r in requests if not moving.isdisjoint(p.name for p in r.packages)]
        else:
            moving = _names(moves).intersection(installed)
            obsoleters = self._catalogue.obsoleting(moves.outgoing) if moves.outgoing else []
            own = moving.union(obsoleter.name for obsoleter in obsoleters)
            packages = [p for p in moves.incoming + moves.outgoing if p.name in own]
            requests = [whole._replace(packages=packages)] if moving else []
        keys = [key(package) for name in moving for package in installed[name]]
        told = []
        for name in sorted(updates):
            for update in updates[name]:
                if name in staying:
                    update = update._replace(obstacle=staying[name], intended=True)
                elif name not in moving and not update.obstacle:
                    update = update._replace(obstacle="kept back by the solver")
                told.append(update)
        return Choice(standing(not keys, keys)._replace(updates=told), requests)

    def _due(self, want):
        # type: (Want) -> Tuple[Dict[str, str], Dict[str, List[Update]]]
        """Maps names to the reason why they must stay, and names to the updates that are due."""
        catalogue = self._catalogue
        installed = self._database.by_name
        locks = self._backend.version_locks.kinds(list(installed))
        staying = {}  # type: Dict[str, str]
        for name, packages in installed.items():
            why = why_left_alone(want, name, *map(key, packages))
            if why or locks.get(name) == "exact":
                staying[name] = why or "held"
        upgradable = set(catalogue.upgradable()).intersection(installed)
        upgradable.update(self._database.by_key[k][0].name for k in self._security.blocked_fixes())
        catalogue.preload(sorted(upgradable))
        updates = {}  # type: Dict[str, List[Update]]
        for name in upgradable:
            newest = (self._database.by_key[k][-1] for k in sorted(set(map(key, installed[name]))))
            updates[name] = list(filter(None, (self._update(want, p) for p in newest)))
        # The manager does not even see the upgrades that the host rules out.
        for name in set(installed).difference(catalogue.names()).union(locks) - upgradable:
            package = installed[name][-1]
            if catalogue.excludes("%s > %s" % (name, package.version)):
                staying[name] = "held" if name in locks else "excluded by the host"
                if want.target == "all" or self._security.has_newer_fix(package):
                    updates[name] = [Update(key(package), "")]
        for name in (n for n in installed if n not in staying and not updates.get(n)):
            updates[name] = self._excluded_fix(installed[name][-1])
        return staying, {name: found for name, found in updates.items() if found}

    def _excluded_fix(self, installed):
        # type: (Rpm) -> List[Update]
        """Reports a fix if the host excludes every version that has it, though not the others."""
        if not self._security.has_newer_fix(installed):
            return []
        fixed = "%s >= %s" % (installed.name, self._security.fixed_in(installed.name)[0])
        if self._catalogue.matching(fixed) or not self._catalogue.excludes(fixed):
            return []
        return [Update(key(installed), "", obstacle="excluded by the host", intended=True)]

    def _update(self, want, installed):
        # type: (Want, Rpm) -> Optional[Update]
        """Returns the update, if any, that this kind of upgrade owes an installed package."""
        fix = self._security.fix_for(installed)
        if fix or want.target == "security":
            return fix
        versions = [package.version for package in self._catalogue.with_key(key(installed))]
        newer = [v for v in versions if self._backend.versions.compare(v, installed.version) > 0]
        if newer:  # The solver may settle for any of them.
            return Update(key(installed), min(newer, key=self._backend.versions.sort_key))
        return Update(key(installed), "") if self._catalogue.obsoleters_of(key(installed)) else None

    def _partial(self, whole, attempt):
        # type: (SolverRequest, Attempt) -> Optional[List[SolverRequest]]
        """Returns a request for each package that `--exclude`, and `--nobest` if need be, takes."""
        moves = attempt([whole])
        if moves is None:
            with self._backend.without_best():
                moves = attempt([whole])
        if moves is None:
            return None
        requests = []
        replaced = self._catalogue.related("obsoletes", moves.incoming, moves.outgoing)
        for package, obsoleted in zip(moves.incoming, replaced):
            if obsoleted or key(package) in self._database.by_key:
                requests.append(SolverRequest("upgrade", "", [package] + obsoleted, None))
        moves = attempt(requests)
        if moves is None:
            return None
        # The solver may pass over a named upgrade that it takes as part of the whole.
        coming = set(map(label, moves.incoming))
        firm = [
            r if label(r.packages[0]) in coming else r._replace(verb="install") for r in requests
        ]
        return firm if firm != requests and attempt(firm) is not None else requests

    def _ruled_out(self, want, staying):
        # type: (Want, Dict[str, str]) -> List[Rpm]
        """Returns the available builds that are excluded, older, or would replace a staying one."""
        names = {name for name in self._catalogue.names() if is_excluded(want, name)}.union(staying)
        builds = [package for name in names for package in self._catalogue.named(name)]
        obsoleters = self._catalogue.obsoleters([p for p in builds if p.installed])
        self._catalogue.preload(list(self._database.by_name))
        older = (p for name in self._database.by_name for p in self._catalogue.named(name))
        downgrades = list(filter(self._is_older, older))
        return [p for p in builds if not p.installed] + obsoleters + downgrades

    def _is_older(self, build):
        # type: (Rpm) -> bool
        """Says whether installing the build is a downgrade, which may take a security fix away."""
        installed = self._database.by_key.get(key(build))
        if build.installed or not installed or self._database.is_installonly(installed[0]):
            return False
        return self._backend.versions.compare(build.version, installed[-1].version) < 0

    def _try_resolve(self, requests, want, staying, hidden=()):
        # type: (List[SolverRequest], Want, Dict[str, str], Sequence[Rpm]) -> Optional[Moves]
        """Returns the moves, or None if they need a downgrade, or a staying or excluded package."""
        keep_out = []  # type: List[Rpm]
        while True:
            try:
                with self._catalogue.hiding(hidden):
                    moves = self._backend.resolve(SolverJob(requests, [], keep_out), False)
            except NoSolution:
                return None
            if not _names(moves).isdisjoint(staying) or any(map(self._is_older, moves.incoming)):
                return None
            excluded = {key(p) for p in moves.incoming if is_excluded(want, p.name, key(p))}
            if not excluded:
                return moves
            if excluded <= set(map(key, keep_out)):  # yum ignores `keep_out`.
                return None
            keep_out += [p for name in sorted(excluded) for p in self._catalogue.with_key(name)]

    def autoremove(self, want):
        # type: (Want) -> Choice
        unused = self._unneeded(want)
        kept = [label(package) for package in unused if self._stays(want, package)]
        needed = self._kept_installed_by(want, kept, unused) if kept else set()
        going = [package for package in unused if label(package) not in needed]
        requests = [SolverRequest("remove", "", going, None)] if going else []
        reasons = {key(p): self._why_staying(want, p) for p in unused}
        return Choice(autoremoval(list(map(key, going)), reasons), requests)

    def _unneeded(self, want):
        # type: (Want) -> List[Rpm]
        """Returns what autoremove would take, and counts a dry run's simulated dependencies too."""
        simulated = dry_run_copy.dependencies()
        if want.keeps_recommended and not simulated:
            return self._catalogue.unneeded()
        installed = self._catalogue.installed()
        by_key = self._database.by_key
        automatic = simulated.union(map(key, self._backend.automatic(installed)))
        kernels = {k for k in by_key if self._database.is_installonly(by_key[k][0])}
        spare = automatic - kernels
        wanted = [label(package) for package in installed if key(package) not in spare]
        needed = self._kept_installed_by(want, wanted, installed)
        unneeded = set(map(label, self._catalogue.unneeded()))
        return [p for p in installed if label(p) in unneeded or label(p) not in needed]

    def _kept_installed_by(self, want, labels, among):
        # type: (Want, List[str], List[Rpm]) -> Set[str]
        """Returns these labels, and those of all the packages that they keep installed."""
        forward = {"requires": True, "recommends": True, "supplements": False}
        relations = forward if want.keeps_recommended else ["requires"]
        rules = [(relation, among, among, forward[relation]) for relation in relations]
        return set(reach(labels, [self._catalogue.edges(label, *rules)]))

    def _why_staying(self, want, package):
        # type: (Want, Rpm) -> str
        held = self._database[key(package)].held
        return "held" if held else why_left_alone(want, package.name, key(package))

    def _stays(self, want, package):
        # type: (Want, Rpm) -> bool
        """Says whether autoremove must keep it: it is excluded, held, protected or the kernel."""
        running = os.uname()[2].startswith(package.version.rpartition(":")[2])
        return bool(
            self._why_staying(want, package)
            or package.name in self._backend.setting("protected_packages")
            or (running and package.name.startswith("kernel"))
        )


def _feasible(requests, attempt):
    # type: (List[SolverRequest], Attempt) -> List[SolverRequest]
    """Returns as many of the requests as can be met together. Earlier ones come first."""
    accepted = []  # type: List[SolverRequest]

    def accept(part):
        # type: (Sequence[SolverRequest]) -> bool
        fits = attempt(accepted + list(part)) is not None
        if fits:
            accepted.extend(part)
        return fits

    try_in_halves(requests, accept)
    return accepted


def _names(moves):
    # type: (Moves) -> Set[str]
    return {package.name for package in moves.incoming + moves.outgoing}
