"""Turns a batch's wants into one job, and the backend's answer into a solution."""

from __future__ import absolute_import

from ..records import Entry, Unsolvable
from .backend import Job
from .package import key, label, split_arch
from .selection import Selection

MYPY = False
if MYPY:
    from typing import Any, Dict, List, Optional, Sequence, Tuple

    from ..records import Want
    from .backend import Backend, Catalogue
    from .database import Database
    from .package import Rpm
    from .selection import Choice

    Edges = Dict[str, List[str]]


class Solver(object):
    def __init__(self, backend, catalogue, database):
        # type: (Backend, Catalogue, Database) -> None
        self._backend = backend
        self._catalogue = catalogue
        self._database = database
        self._selection = Selection(backend, catalogue, database)
        self._choices = {}  # type: Dict[Want, Choice]
        self.incoming = []  # type: List[Rpm]
        self.outgoing = []  # type: List[Rpm]

    def choose(self, wants):
        # type: (Sequence[Want]) -> List[Choice]
        self._catalogue.expect([want.target for want in wants if want not in self._choices])
        for want in wants:
            if want not in self._choices:
                self._choices[want] = self._selection.choose(want)
        return [self._choices[want] for want in wants]

    def job(self, wants, keep):
        # type: (Sequence[Want], Sequence[str]) -> Job
        job = Job()
        for want, choice in zip(wants, self.choose(wants)):
            if choice.standing.verdict not in ("met", "unmet"):
                raise Unsolvable(choice.standing.reason)
            job.install += choice.install
            job.remove += choice.remove
            if want.kind == "group" and choice.install:
                job.groups.append(want.target)
        job.install = _narrow(job.install)
        for name in keep:
            packages = [
                p for p in self._catalogue.named(split_arch(name, None)[0]) if key(p) == name
            ]
            installed = [package for package in packages if package.installed]
            job.keep_installed += installed
            job.keep_out += [] if installed else packages
        return job

    def solve(self, wants, keep):
        # type: (Sequence[Want], Sequence[str]) -> Dict[str, Any]
        job = self.job(wants, keep)
        try:
            self.incoming, self.outgoing = self._backend.resolve(job, False)
        except Unsolvable:
            # The engine decides whether the removals that this takes are allowed.
            self.incoming, self.outgoing = self._backend.resolve(job, True)
        outcome = self._outcome()
        requires, attracts = self._edges()
        protected = set(self._backend.protected())
        return {
            "outcome": outcome,
            "targets": [self._targets(choice, outcome) for choice in self.choose(wants)],
            "requires": requires,
            "attracts": attracts,
            "protected": [key(p) for p in self.outgoing if p.name in protected],
        }

    def _outcome(self):
        # type: () -> Dict[str, Optional[Entry]]
        versions = {
            key(p): set(self._database[key(p)].versions) for p in self.incoming + self.outgoing
        }
        for package in self.outgoing:
            versions[key(package)].discard(package.version)
        for package in self.incoming:
            versions[key(package)].add(package.version)
        order = self._backend.versions.sort_key
        return {
            name: Entry(sorted(left, key=order), "installed", False) if left else None
            for name, left in versions.items()
        }

    def _targets(self, choice, outcome):
        # type: (Choice, Dict[str, Optional[Entry]]) -> List[str]
        """The want's own packages. The solvers drop some requests silently, so each is checked."""
        coming, going = set(map(label, self.incoming)), set(map(label, self.outgoing))
        unchosen = set()
        for alternatives in choice.install:
            chosen = {key(package) for package in alternatives if label(package) in coming}
            if not chosen:
                raise Unsolvable("the solver would not install " + label(alternatives[0]))
            unchosen.update(set(map(key, alternatives)) - chosen)
        targets = [name for name in choice.standing.packages if name not in unchosen]
        removal = choice.standing.verdict == "unmet" and not choice.install
        if removal and going.isdisjoint(map(label, choice.remove)):
            raise Unsolvable("the solver would not remove %s; is it excluded?" % ", ".join(targets))
        return targets

    def _edges(self):
        # type: () -> Tuple[Edges, Edges]
        requires = {}  # type: Edges
        attracts = {}  # type: Edges
        coming, going = self.incoming, self.outgoing
        for edges, relation, packages, among, forward in (
            (requires, "requires", coming, coming, True),
            (attracts, "recommends", coming, coming, True),
            (attracts, "supplements", coming, coming, False),
            (attracts, "conflicts", coming, going, True),
            (attracts, "obsoletes", coming, going, True),
            (attracts, "conflicts", going, coming, False),
            (attracts, "requires", going, going, False),
        ):
            matches = (
                self._catalogue.related(relation, packages, among) if packages and among else []
            )
            for package, others in zip(packages, matches):
                for other in others:
                    cause, effect = (package, other) if forward else (other, package)
                    edges.setdefault(key(cause), []).append(key(effect))
        return requires, attracts


def _narrow(choices):
    # type: (List[List[Rpm]]) -> List[List[Rpm]]
    """Wants for one package agree on a version where they can; `best` would make each insist."""
    narrowed = {}  # type: Dict[frozenset[str], List[List[Rpm]]]
    order = []
    for alternatives in choices:
        siblings = narrowed.setdefault(frozenset(map(key, alternatives)), [])
        labels = set(map(label, alternatives))
        for sibling in siblings:
            if not labels.isdisjoint(map(label, sibling)):
                sibling[:] = [package for package in sibling if label(package) in labels]
                break
        else:
            siblings.append(list(alternatives))
            order.append(siblings[-1])
    return order
