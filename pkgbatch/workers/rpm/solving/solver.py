"""This module gives a batch's requests to the manager's solver, and checks and reads its answer."""

import re
from collections import Counter

from pkgbatch.protocol.advice import GET_THE_NEED
from pkgbatch.protocol.edges import reach
from pkgbatch.protocol.names import wants_every_fix, words_of
from pkgbatch.protocol.records import Entry, Solution
from pkgbatch.workers.replies import NoSolution, in_the_way_of_a_hold
from pkgbatch.workers.rpm.backend import Moves, SolverJob
from pkgbatch.workers.rpm.module_streams import names_of
from pkgbatch.workers.rpm.nevra import key, label, split_arch
from pkgbatch.workers.rpm.solving.modular_filtering import ModularFiltering
from pkgbatch.workers.rpm.solving.security import SecurityFixes
from pkgbatch.workers.rpm.solving.selection import LIFT_THE_EXCLUDE, Selection
from pkgbatch.workers.rpm.solving.whole_host import WholeHostSelection

MYPY = False
if MYPY:
    from typing import Dict, List, Sequence, Tuple

    from pkgbatch.protocol.records import Want
    from pkgbatch.workers.rpm.backend import Backend, Choice, SolverRequest
    from pkgbatch.workers.rpm.catalogue import Catalogue, Edges
    from pkgbatch.workers.rpm.database.rpmdb import RpmDatabase
    from pkgbatch.workers.rpm.nevra import Rpm

_RECORDED = (" group", " module")
_UNPROVIDED = re.compile(r"nothing provides|^\S+ requires [^,]+$")  # The second is yum's.
_FILTERED = re.compile(r"package (\S+)(?: from \S+)? is filtered out")


class Solver(object):
    """Solves any number of times. `moves` keeps the last solution for a commit."""

    def __init__(self, backend, catalogue, database):
        # type: (Backend, Catalogue, RpmDatabase) -> None
        self._backend = backend
        self._catalogue = catalogue
        self._database = database
        self.filtering = ModularFiltering(backend, catalogue)
        self._selection = Selection(backend, catalogue, database, self.filtering)
        self._security = SecurityFixes(backend, catalogue)
        self._choices = {}  # type: Dict[Want, Choice]
        self._erasing = False
        self._complaint = ""
        self.moves = Moves([], [], [])
        self.records_a_group = False

    def choose(self, wants):
        # type: (Sequence[Want]) -> List[Choice]
        """Returns each want's `Choice`, which is worked out only once."""
        whole_host = WholeHostSelection(
            self._backend, self._catalogue, self._database, self._security
        )
        for want in (want for want in wants if want not in self._choices):
            if want.kind == "upgrade":
                self._choices[want] = whole_host.upgrade(want, self.choose)
            elif want.kind == "autoremove":
                self._choices[want] = whole_host.autoremove(want)
        new = [want for want in wants if want not in self._choices]
        self._catalogue.preload([want.target for want in new])
        for want in sorted(new, key=lambda want: want.kind == "group"):  # A group preloads anew.
            self._choices[want] = self._with_fixes(want, self._selection.choose(want))
        self._settle_upgrades(new)
        for want in new:
            if self._choices[want].requests and self._choices[want].standing.verdict == "met":
                self._choices[want] = self._settled_group(self._choices[want])
        return [self._choices[want] for want in wants]

    def _with_fixes(self, want, choice):
        # type: (Want, Choice) -> Choice
        """Adds the fixes that `latest` is due, since without `best` the solver may skip one."""
        if not wants_every_fix(want):
            return choice
        keys = choice.standing.packages
        by_key = self._database.by_key
        if choice.requests:
            fixes = [self._security.fix_for(by_key[name][-1]) for name in keys if name in by_key]
        else:  # Nothing newer is in sight, so the advisories need not be read.
            fixes = list(map(self._security.blocked_fixes().get, keys))
        updates = list(filter(None, fixes))
        return choice._replace(standing=choice.standing._replace(updates=updates))

    def _settled_group(self, choice):
        # type: (Choice) -> Choice
        """Asks the solver whether a group whose members were replaced has anything to install."""
        try:
            if self._backend.resolve(SolverJob(choice.requests, [], []), False).incoming:
                return choice._replace(standing=choice.standing._replace(verdict="unmet", note=""))
        except NoSolution:
            pass  # Obsoleters stand in for the members.
        return choice._replace(requests=[])

    def _settle_upgrades(self, wants):
        # type: (List[Want]) -> None
        """Marks a want as met if priorities, vendors or `best` rule out its newer versions."""
        requests = {want: self._choices[want].requests for want in wants}
        upgrades = [w for w in wants if {request.verb for request in requests[w]} == {"upgrade"}]
        if not upgrades:
            return
        try:
            moves = self._backend.resolve(
                SolverJob([r for w in upgrades for r in requests[w]], [], []), False
            )
        except NoSolution:
            return  # Solving the batch will show whose fault it is.
        moving = set(map(key, moves.incoming + moves.outgoing))
        for want in upgrades:
            standing = self._choices[want].standing
            if moving.isdisjoint(standing.packages):
                if moving:  # It may only have given way to another want, so it is tried alone.
                    self._settle_upgrades([want] if len(upgrades) > 1 else [])
                else:
                    note = "; ".join(self._passed_over(requests[want], {}).values())
                    met = standing._replace(verdict="met", note=note or standing.note)
                    self._choices[want] = self._choices[want]._replace(standing=met, requests=[])

    def job(self, wants, keep):
        # type: (Sequence[Want], Sequence[str]) -> SolverJob
        """Joins the wants' requests, and adds what keeps the packages in `keep` as they are."""
        choices = self.choose(wants)
        for standing, _ in choices:
            if standing.verdict not in ("met", "unmet"):
                raise NoSolution(standing.reason, standing.code, advice=standing.advice)
        requests = [request for choice in choices for request in choice.requests]
        job = SolverJob(_narrow(requests), [], [])
        for name in keep:
            packages = self._catalogue.with_key(name)
            installed = [package for package in packages if package.installed]
            job.keep_installed.extend(installed)
            # dnf5 lets an obsoleter answer the request that is to keep a package installed.
            job.keep_out.extend(self._catalogue.obsoleters(installed) if installed else packages)
        return job

    def solve(self, wants, keep):
        # type: (Sequence[Want], Sequence[str]) -> Solution
        """Finds a transaction that meets the wants, and moves none of the packages in `keep`."""
        job = self.job(wants, keep)
        self.records_a_group = any(r.verb.endswith(_RECORDED) for r in job.requests)
        self._resolve(job)
        self._keep_out_substitutes(job)
        self._require_architectures_in_step()
        self._require_given_files(wants)
        outcome = self._outcome()
        requires, attracts = self._edges()
        protected = set(self._backend.setting("protected_packages"))
        latest = self.choose([w for w in wants if w.ensure == "latest" and w.kind != "upgrade"])
        labels = Moves(*(set(map(label, packages)) for packages in self.moves))
        modules = self._backend.modules.changes()
        streams = self._backend.modules.streams() if modules else []
        return Solution(
            outcome=outcome,
            targets=[self._targets(choice, labels) for choice in self.choose(wants)],
            requires=requires,
            attracts=attracts,
            protected=[key(p) for p in self.moves.outgoing if p.name in protected],
            permitted=self._permitted(job, outcome),
            notes=self._passed_over([r for c in latest for r in c.requests], outcome),
            modules=modules,
            modular={
                b.stream.module: names_of(b)
                for b in streams
                if b.stream.active and b.stream.module in modules
            },
        )

    def _resolve(self, job):
        # type: (SolverJob) -> None
        """Solves without erasing other packages if it can, and otherwise with that."""
        # A removal takes what depends on it. The engine decides whether that is allowed.
        errors = []
        only_removes = all(request.verb.startswith("remove") for request in job.requests)
        attempts = [True] if only_removes else [False, True]
        for erasing in attempts:
            try:
                moves = self._backend.resolve(job, erasing)
            except NoSolution as error:
                errors.append(str(error))
                continue
            # Erasing also lifts other rules, such as `allow_downgrade`. It must really erase.
            if not errors or set(map(key, moves.outgoing)) - set(map(key, moves.incoming)):
                self.moves, self._erasing = moves, erasing
                return
        self._complaint = errors[-1]
        raise self._with_cause(errors[-1])

    def unsolvable_alone(self, wants):
        # type: (Sequence[Want]) -> List[str]
        """Gives a cause for each want that the solver just named, and that fails even alone."""
        named = {word.rsplit("-", 2)[0] for word in words_of(self._complaint)}
        choices = self.choose(wants)
        askers = Counter(name for choice in choices for name in choice.standing.packages)
        causes = []
        for standing, requests in choices:
            # Another want for the same package may narrow the choice to a version that will do.
            suspect = any(name in named and askers[name] == 1 for name in standing.packages)
            try:
                if suspect:
                    self._backend.resolve(SolverJob(requests, [], []), True)
                causes.append("")
            except NoSolution as error:
                causes.append(str(error) if "nothing provides" in str(error) else "")
        return causes

    def _with_cause(self, message):
        # type: (str) -> NoSolution
        """Adds the rule that is in the way. To the solver, a version lock is just an exclusion."""
        words = words_of(message)
        names = [word.rsplit("-", 2)[0] for word in words]
        held = self._backend.version_locks.kinds(names)
        if held:
            return in_the_way_of_a_hold(min(held), message)
        protected = set(self._backend.setting("protected_packages")) & set(self._database.by_name)
        guarded = "protected" in words or "running kernel" in message
        if guarded or ("conflicts" in words and protected.intersection(words + names)):
            return NoSolution(message, "would_remove")
        hidden = next((b for b in map(self.filtering.hidden, _FILTERED.findall(message)) if b), [])
        if hidden:
            return NoSolution("%s. %s" % (self.filtering.why_hidden(hidden), message), "excluded")
        if "filtered out" in message:
            return NoSolution(message, "excluded", advice=LIFT_THE_EXCLUDE)
        return NoSolution(message, advice=GET_THE_NEED if _UNPROVIDED.search(message) else "")

    def _keep_out_substitutes(self, job):
        # type: (SolverJob) -> None
        """Solves again until no removal brings in another provider, as `dnf remove` never does."""
        installs = [request for request in job.requests if not request.verb.startswith("remove")]
        while len(installs) < len(job.requests):
            asked = {key(package) for request in installs for package in request.packages}
            explained = set(reach(asked.intersection(map(key, self.moves.incoming)), self._edges()))
            substitutes = [p for p in self.moves.incoming if key(p) not in explained]
            if set(map(key, substitutes)) <= set(map(key, job.keep_out)):  # yum ignores `keep_out`.
                return None
            kept = len(job.keep_out)
            builds = [p for other in substitutes for p in self._catalogue.with_key(key(other))]
            job.keep_out.extend(build for build in builds if not build.installed)
            try:
                self._resolve(job)
            except NoSolution:
                if not installs:
                    raise
                del job.keep_out[kept:]  # An installation does need them.
                self._resolve(job)
                return

    def _require_architectures_in_step(self):
        # type: () -> None
        """Refuses to upgrade one architecture alone, since rpm may erase the other's older copy."""
        going = set(map(label, self.moves.outgoing))
        # A first installation erases nothing, so only one that replaces a build is a danger.
        for package in (p for p in self.moves.incoming if key(p) in self._database.by_key):
            for other in self._database.by_name.get(package.name, ()):
                behind = key(other) != key(package) and other.version != package.version
                stays = label(other) not in going
                if behind and stays and not self._database.is_installonly(other):
                    message = "%s would be left behind by %s, and rpm may erase it: move both"
                    raise NoSolution(message % (label(other), label(package)), "would_remove")

    def _require_given_files(self, wants):
        # type: (Sequence[Want]) -> None
        """Refuses a repository's build in place of a local file. The solver sees no difference."""
        files = [want for want in wants if want.kind == "file"]
        for want, choice in zip(files, self.choose(files)):
            for package in (package for r in choice.requests for package in r.packages):
                copies = [p for p in self.moves.incoming if label(p) == label(package)]
                if copies and self._backend.path(package) not in map(self._backend.path, copies):
                    message = "another copy of %s would be installed in place of %s"
                    raise NoSolution(message % (label(package), want.target), "conflict")

    def _outcome(self):
        # type: () -> Dict[str, Entry]
        """Maps each moving package to the versions that it will have after the transaction."""
        incoming, outgoing, _ = self.moves
        versions = {key(p): set(self._database[key(p)].versions) for p in incoming + outgoing}
        for package in outgoing:
            versions[key(package)].discard(package.version)
        for package in incoming:
            versions[key(package)].add(package.version)
        order = self._backend.versions.sort_key
        return {
            name: Entry(tuple(sorted(left, key=order)), "installed") if left else Entry()
            for name, left in versions.items()
        }

    def _targets(self, choice, labels):
        # type: (Choice, Moves) -> List[str]
        if not choice.requests:
            return list(choice.standing.packages)
        packages = [p for request in choice.requests for p in self._packages_for(request, labels)]
        return sorted(set(map(key, packages)))

    def _packages_for(self, request, labels):
        # type: (SolverRequest, Moves) -> List[Rpm]
        """Returns the packages that answer a request, or raises if the solver dropped it."""
        incoming, outgoing, dependencies = labels
        installed = [package for package in request.packages if package.installed]
        going = [package for package in installed if label(package) in outgoing]
        if request.verb == "remove" and going != installed:
            raise NoSolution("the solver would not remove " + ", ".join(map(label, installed)))
        if request.verb.startswith("remove"):
            return going
        coming = [p for p in request.packages if not p.installed and label(p) in incoming]
        # Another of the candidates may be coming only as something else's dependency.
        own = [p for p in coming if label(p) not in dependencies or key(p) in map(key, installed)]
        staying = [package for package in installed if package not in going]
        answer = own + staying or coming[:1]
        if not answer and request.verb != "upgrade host" and not request.verb.endswith(_RECORDED):
            raise NoSolution("the solver would not install " + label(request.packages[0]))
        return answer + going

    def _permitted(self, job, outcome):
        # type: (SolverJob, Dict[str, Entry]) -> List[str]
        """Returns what the native command removes unasked, and the moves within a range lock."""
        incoming, outgoing, _ = self.moves
        if self._erasing:
            matches = self._catalogue.related("obsoletes", incoming, outgoing) if outgoing else []
            outgoing = [package for obsoleted in matches for package in obsoleted]
            outgoing += self._going_with_groups(job)
        asked = {key(p) for r in job.requests if r.verb.startswith("remove") for p in r.packages}
        locks = self._backend.version_locks.kinds([p.name for p in incoming + outgoing])
        return [key(p) for p in incoming if locks.get(p.name) == "range"] + [
            key(p)
            for p in outgoing
            if not outcome[key(p)].present and key(p) not in asked and p.name not in locks
        ]

    def _going_with_groups(self, job):
        # type: (SolverJob) -> List[Rpm]
        """Returns the mere dependencies that cannot stay without a group's or profile's members."""
        removals = (r for r in job.requests if r.verb in ("remove group", "remove module"))
        members = {key(package) for request in removals for package in request.packages}
        following = set(reach(members, self._edges()) if members else ()) - members
        going = [package for package in self.moves.outgoing if key(package) in following]
        return self._backend.automatic(going) if going else []

    def _passed_over(self, requests, outcome):
        # type: (List[SolverRequest], Dict[str, Entry]) -> Dict[str, str]
        """Maps each requested package that ends below its newest version to a note that says so."""
        notes = {}
        order = self._backend.versions.sort_key
        for request in requests:
            for package in sorted(request.packages, key=lambda p: order(p.version)):
                entry = outcome.get(key(package), self._database[key(package)])
                if entry.versions and order(package.version) > order(entry.versions[-1]):
                    note = "%s is newer, but cannot be installed or has a lower priority"
                    notes[key(package)] = note % label(package)
        return notes

    def _edges(self):
        # type: () -> Tuple[Edges, Edges]
        """Maps each moving package to those that it needs, and to others that it makes move."""
        coming, going, _ = self.moves
        requires = self._catalogue.edges(key, ("requires", coming, coming, True))
        attracts = self._catalogue.edges(
            key,
            ("recommends", coming, coming, True),
            ("supplements", coming, coming, False),
            ("conflicts", coming, going, True),
            ("obsoletes", coming, going, True),
            ("conflicts", going, coming, False),
            ("requires", going, going, False),
        )
        return requires, attracts


def _has_alternatives(request):
    # type: (SolverRequest) -> bool
    """Says whether several packages could answer, so that none has its version tied down."""
    first = request.packages[0].name
    by_name = split_arch(request.spec, None)[0] == first
    return not by_name and any(package.name != first for package in request.packages)


def _narrow(requests):
    # type: (List[SolverRequest]) -> List[SolverRequest]
    """Merges requests for one package to their shared versions, or under `best` they clash."""
    narrowed = []  # type: List[SolverRequest]
    places = {}  # type: Dict[str, int]
    for request in requests:
        if request.verb in ("install", "upgrade") and not _has_alternatives(request):
            place = places.setdefault(key(request.packages[0]), len(narrowed))
            if place < len(narrowed):
                earlier = narrowed[place]
                labels = set(map(label, request.packages))
                shared = [package for package in earlier.packages if label(package) in labels]
                both = set(map(label, shared))
                subsets = [r for r in (earlier, request) if set(map(label, r.packages)) == both]
                # A file has no spec, and is one copy of a build that repositories may have too.
                subsets.sort(key=lambda r: (len(r.packages), bool(r.spec)))
                if shared and earlier.verb == request.verb:
                    narrowed[place] = (subsets or [earlier._replace(spec="", packages=shared)])[0]
                    continue
        narrowed.append(request)
    return narrowed
