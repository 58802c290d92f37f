"""This module turns a batch's wants into marks in apt's cache, as `apt-get install` would.

In the plain case apt-get only marks the request and calls the library's solver, and so do we. It
has rules of its own for the rest: leftovers of an abandoned alternative, a second solver when the
first fails, a broken host, a loop that cannot be ordered. Those differ by release, so there apt-get
is asked. That is slower: seconds more for a server, and half a minute for a whole desktop.
"""

import os
import re
from contextlib import suppress
from itertools import filterfalse
from typing import Any, Dict, Iterable, List, NamedTuple, Optional, Sequence, Set

import apt_pkg

from pkgbatch.protocol.advice import GET_THE_NEED
from pkgbatch.protocol.names import wants_every_fix, words_of
from pkgbatch.protocol.records import Entry, Solution, Want
from pkgbatch.workers.apt import configuration
from pkgbatch.workers.apt.database.dpkg import DpkgDatabase
from pkgbatch.workers.apt.solving.apt_get import simulate
from pkgbatch.workers.apt.solving.relations import Relations, UnmeetableDependencies
from pkgbatch.workers.apt.solving.security import SecurityFixes, is_pinned_by_name
from pkgbatch.workers.apt.solving.selection import (
    Choice,
    Selection,
    is_same,
    key,
    to_lift_pin,
    version_of,
)
from pkgbatch.workers.apt.solving.whole_host import WholeHostSelection
from pkgbatch.workers.replies import NoSolution, in_the_way_of_a_hold, standing

_OPTIONS_OF_APT_GET = ("AutoSolving", "CallResolver", "Fix-Broken", "Fix-Policy-Broken", "Remove")
_MANY_WANTS = 16
"""With more wants than this, apt-get is not asked if the answer is sure to be no."""
_BROKEN = re.compile(r"(\S+) : (?:Pre)?Depends: ")
_RIVALS = re.compile(r"(?:Conflicts|Breaks): (\S+)")


class _SolverJob(NamedTuple):
    install: Dict[str, Any]
    """This maps each package to the version that it must have."""
    remove: Dict[str, bool]
    """This maps each package that must go to whether it is purged."""
    automatic: Set[str]
    """These packages of `install` must stay marked as dependencies."""


class Solver:
    """Solves any number of times. `depcache` and `moved` keep the last solution for a commit."""

    def __init__(
        self, cache: Any, database: DpkgDatabase, scratch: str = "", always_simulate: bool = False
    ) -> None:
        self._scratch = scratch
        self._always_simulate = always_simulate
        self.depcache = apt_pkg.DepCache(cache)
        self.moved: Dict[str, Any] = {}
        self._cache = cache
        self._database = database
        self._selection = Selection(cache, self.depcache, database)
        self._relations = Relations(self.depcache)
        self._security = SecurityFixes(cache, self.depcache)
        self._unmeetable = UnmeetableDependencies()
        self._choices: Dict[Want, Choice] = {}
        self._marked = False
        self._host_policy: Any = None
        self.unsatisfied = self._broken()
        """The dependencies of these packages were broken before any mark was made."""

    def obey_negative_pins(self, preferences: str) -> None:
        """Reads the host's own pins, which can still forbid what a lock file's pins prefer."""
        self._host_policy = apt_pkg.Policy(self._cache)
        self._host_policy.read_pinfile(preferences)
        self._host_policy.read_pindir(apt_pkg.config.find_dir("Dir::Etc::preferencesparts"))

    def pinned_by_the_host(self, package: Any) -> Optional[Any]:
        """Returns the version, if any, that the host's own pins name for the package."""
        candidate = self._host_policy.get_candidate_ver(package)
        pinned = candidate and is_pinned_by_name(candidate, self._host_policy.get_priority)
        return candidate if pinned else None

    def is_allowed(self, version: Any) -> bool:
        return self._host_policy is None or self._host_policy.get_priority(version) >= 0

    def incoming(self) -> List[Any]:
        """Returns the versions that the last solution would unpack."""
        moving = (p for p in self.moved.values() if not self.depcache.marked_keep(p))
        return list(filter(None, map(self._relations.future, moving)))

    def choose(self, wants: Sequence[Want]) -> List[Choice]:
        """Returns each want's `Choice`, which is worked out only once."""
        for want in wants:
            if want not in self._choices:
                self._clear()  # A choice reads the candidates, which solving changes.
                self._choices[want] = self._choose(want)
        return [self._choices[want] for want in wants]

    def unsolvable_alone(self, wants: Sequence[Want]) -> List[str]:
        """Names, for each want, a dependency that none of its versions can get, or nothing."""

        def cause(choice: Choice) -> str:
            gaps = (list(map(self._unmeetable.of, offered)) for offered in choice.versions.values())
            return next((each[0] for each in gaps if each and all(each)), "")

        return list(map(cause, self.choose(wants)))

    def _choose(self, want: Want) -> Choice:
        if want.kind not in ("upgrade", "autoremove"):
            return self._with_fixes(want, self._selection.choose(want))
        whole_host = WholeHostSelection(self._cache, self.depcache, self._database, self._scratch)
        self._marked = want.kind == "autoremove"
        return whole_host.autoremove(want) if self._marked else whole_host.upgrade(want)

    def _with_fixes(self, want: Want, choice: Choice) -> Choice:
        """Adds the security fixes that `latest` is due, since a pin may keep it behind them."""
        if not wants_every_fix(want) or choice.standing.verdict not in ("met", "unmet"):
            return choice
        packages = filter(None, map(self._selection.package, choice.standing.packages))
        fixes = map(self._security.fix_for, packages)
        updates = [fix.update for fix in fixes if fix]
        return choice._replace(standing=choice.standing._replace(updates=updates))

    def solve(self, wants: Sequence[Want], keep: Sequence[str]) -> Solution:
        """Finds a transaction that meets the wants, and moves none of the packages in `keep`."""
        choices = self.choose(wants)
        if not any(want.kind == "upgrade" for want in wants):
            return self._solve(wants, choices, keep)
        # An upgrade names all that is to move, and apt would add the binaries that it kept back.
        with configuration.overriding("APT::Get::Upgrade-By-Source-Package", "false"):
            return self._solve(wants, choices, keep)

    def _solve(self, wants: Sequence[Want], choices: List[Choice], keep: Sequence[str]) -> Solution:
        """Marks the job with the library, and has apt-get correct it unless the case is plain."""
        self._clear()
        job = self._job(wants, choices)
        for package in filter(None, map(self._selection.package, keep)):
            if package.current_ver is None:
                job.remove.setdefault(key(package), False)
            else:
                job.install.setdefault(key(package), package.current_ver)
        if len(choices) == 1 and not keep:  # Beside other wants, the solver picks these afresh.
            for version in choices[0].added:
                job.install[key(version.parent_pkg)] = version
                job.automatic.add(key(version.parent_pkg))
        arguments = self._arguments(job)
        if not self._mark(job) or self._always_simulate:
            causes = self.unsolvable_alone(wants) if len(wants) > _MANY_WANTS else []
            if any(causes):
                raise NoSolution(next(filter(None, causes)), advice=GET_THE_NEED)
            self._adopt_moves(self._ask_apt_get(arguments, job), job)
        self._verify(job)
        for name in (n for w, c in zip(wants, choices) if w.reinstall for n in c.versions):
            if name not in self.moved:  # apt takes the file for the build that is installed.
                self.depcache.set_reinstall(self._cache[name], True)
                self.moved[name] = self._cache[name]
        return self._solution([self._with_provider(*pair) for pair in zip(wants, choices)])

    def _with_provider(self, want: Want, choice: Choice) -> Choice:
        """Settles an ambiguous virtual name if the rest of the batch brings a provider."""
        if not choice.providers:
            return choice
        coming = list(filter(self._relations.will_have, choice.providers))
        if coming:
            return choice._replace(standing=standing(False, [key(coming[0].parent_pkg)]))
        names = ", ".join(sorted({version.parent_pkg.name for version in choice.providers}))
        message = f"{want.target} is a virtual name with several providers: {names}"
        raise NoSolution(message, advice="name one of them in its place")

    def _job(self, wants: Sequence[Want], choices: Sequence[Choice]) -> _SolverJob:
        """Joins the wants' choices into one version, or one removal, for each package."""
        acceptable: Dict[str, List[Any]] = {}
        remove: Dict[str, bool] = {}
        always_purge = apt_pkg.config.find_b("APT::Get::Purge")
        files_last = sorted(zip(wants, choices), key=lambda pair: pair[0].kind == "file")
        for want, (found, versions, *_) in files_last:
            if found.verdict not in ("met", "unmet"):
                raise NoSolution(found.reason, found.code, advice=found.advice)
            if want.removes and found.verdict == "unmet":
                for name in found.packages:
                    remove[name] = remove.get(name, always_purge) or want.ensure == "purged"
            for name, offered in versions.items():
                acceptable[name] = _common_versions(acceptable.get(name, offered), offered, want)
        for name, offered in acceptable.items():
            if not offered or name in remove:
                message = f"no version of {name} meets all that is asked of it"
                raise NoSolution(message, "conflict", [name], "ask for versions that agree")
        install = {name: offered[0] for name, offered in acceptable.items()}
        # dpkg can finish nothing that needs a half-unpacked package, until that is unpacked again.
        for name in self._database.half_unpacked():
            version = None if name in remove else self._selection.to_unpack_again(self._cache[name])
            if version is not None:
                install.setdefault(name, version)
        keeping = (n for want, c in zip(wants, choices) if want.keeps_mark for n in c.versions)
        present = (name for name in keeping if self._database[name].present)
        automatic = {name for name in present if self.depcache.is_auto_installed(self._cache[name])}
        return _SolverJob(install, remove, automatic)

    def _clear(self) -> None:
        if self._marked:
            self.depcache.init()
            self._marked = False

    def _mark(self, job: _SolverJob) -> bool:
        """Solves with the library. It returns true if the case is plain, so apt-get would agree."""
        depcache = self.depcache
        self._marked = True
        resolver = apt_pkg.ProblemResolver(depcache)
        with apt_pkg.ActionGroup(depcache), suppress(apt_pkg.Error):
            for name, purge in job.remove.items():
                resolver.protect(self._cache[name])
                resolver.remove(self._cache[name])
                depcache.mark_delete(self._cache[name], purge)
            # Every request is in place before any dependency is, or apt drops the earlier ones.
            for version in job.install.values():
                depcache.set_candidate_ver(version.parent_pkg, version)
                resolver.protect(version.parent_pkg)
                depcache.mark_install(version.parent_pkg, False)
            for version in _in_apt_gets_order(job.install.values()):
                depcache.mark_install(version.parent_pkg, True)
            # The library would leave a downgrade's mark as it is, and apt-get does not.
            for name in job.install:
                if not depcache.marked_keep(self._cache[name]):
                    depcache.mark_auto(self._cache[name], name in job.automatic)
            resolver.resolve(True)
        self.moved = self._moving()
        return not (
            self.unsatisfied
            or depcache.broken_count
            or self._unmet(job)
            or any(
                depcache.marked_install(p) and depcache.is_garbage(p) for p in self.moved.values()
            )
            or self._removes_a_dependency(job)
            or self._relations.has_pre_depends_loop(self.moved)
            or any(f"APT::Get::{name}" in apt_pkg.config for name in _OPTIONS_OF_APT_GET)
        )

    def _removes_a_dependency(self, job: _SolverJob) -> bool:
        """Says whether the library gave up an unused package, which apt-get would try to keep."""
        depcache = self.depcache
        unasked = (package for name, package in self.moved.items() if name not in job.remove)
        return any(depcache.marked_delete(p) and depcache.is_auto_installed(p) for p in unasked)

    def _arguments(self, job: _SolverJob) -> List[str]:
        """Spells the job as arguments of `apt-get install`."""
        # The architecture also keeps a name's last + or - from being read as an instruction.
        arguments = [f"{self._cache[name].get_fullname(False)}-" for name in job.remove]
        arguments += map(self._argument, job.install.values())
        # This transaction completes what an interrupted one left unmet.
        resuming = self.unsatisfied and self._database.broken()
        return [*(["--fix-broken"] if resuming else []), "--", *arguments]

    def _argument(self, version: Any) -> str:
        """Returns the argument that makes apt-get take this very version."""
        package = version.parent_pkg
        name = package.get_fullname(False)
        if is_same(version, self.depcache.get_candidate_ver(package)):
            return str(name)
        # Of several builds with one version, apt-get takes the first.
        if next(v for v in package.version_list if v.ver_str == version.ver_str).id != version.id:
            if is_same(version, package.current_ver):
                return f"{name}=installed"
            own = {os.path.realpath(file.filename) for file, _ in version.file_list}
            for link in configuration.local_files():
                if os.path.realpath(link) in own:
                    return str(link)
        return f"{name}={version.ver_str}"

    def _ask_apt_get(self, arguments: List[str], job: _SolverJob) -> Dict[str, Optional[str]]:
        try:
            return simulate(arguments)
        except NoSolution as error:
            if self.unsatisfied:
                raise NoSolution(broken_dependencies(self.unsatisfied)) from None
            if not job.install:
                self._require_no_essential_among(_BROKEN.findall(str(error)))
            raise self._with_cause(str(error)) from None

    def _require_no_essential_among(self, names: List[str]) -> None:
        """Names what a removal would break, in place of apt-get's pages of unmet dependencies."""
        packages = filter(None, map(self._selection.package, names))
        essential = [key(package) for package in packages if package.essential or package.important]
        if essential:
            shown = ", ".join(essential[:8])
            message = f"essential or protected packages need it, such as {shown}"
            raise NoSolution(message, "would_remove") from None

    def _with_cause(self, message: str) -> NoSolution:
        """Adds the rule that is in the way, since apt-get names only the package."""
        self._clear()
        for package in filter(None, map(self._selection.package, _RIVALS.findall(message))):
            if package.current_ver is not None and (package.essential or package.important):
                cause = f"it would remove {key(package)}, which is essential or protected"
                return NoSolution(f"{cause}: {message}", "would_remove")
        for package in filter(None, map(self._selection.package, words_of(message))):
            if self._database[key(package)].held:
                return in_the_way_of_a_hold(key(package), message)
            if self._selection.is_forbidden(package):
                cause = f"a negative pin forbids {key(package)}: {message}"
                return NoSolution(cause, "excluded", advice=to_lift_pin(package))
        return NoSolution(message, advice=GET_THE_NEED if "not installable" in message else "")

    def _adopt_moves(self, moves: Dict[str, Optional[str]], job: _SolverJob) -> None:
        """Changes the marks to apt-get's moves, and keeps the library's automatic flags."""
        depcache = self.depcache
        with apt_pkg.ActionGroup(depcache):
            for name, package in self.moved.items():
                if name not in moves and not job.remove.get(name):
                    self._keeping_flag(package, depcache.mark_keep)
            for name, text in moves.items():
                package = self._cache[name]
                if text is None:
                    depcache.mark_delete(package, job.remove.get(name, False))
                    continue
                likely = [job.install.get(name), depcache.get_candidate_ver(package)]
                version = next(v for v in likely + package.version_list if v and v.ver_str == text)
                depcache.set_candidate_ver(package, version)
                self._keeping_flag(package, lambda p: depcache.mark_install(p, False))
                if package.current_ver is None and name not in self.moved:
                    depcache.mark_auto(package, name not in job.install)
        self.moved = self._moving()

    def _keeping_flag(self, package: Any, mark: Any) -> None:
        """Makes a mark as the user's, which overrides protection, but keeps the automatic flag."""
        automatic = self.depcache.is_auto_installed(package)
        mark(package)
        self.depcache.mark_auto(package, automatic)

    def _verify(self, job: _SolverJob) -> None:
        """Raises unless the marks do the whole job, break nothing and obey negative pins."""
        if self.depcache.broken_count:
            raise NoSolution(f"it would break the dependencies of {', '.join(self._broken())}")
        if self._unmet(job):
            raise NoSolution(f"apt will not change {', '.join(self._unmet(job))}")
        for version in self.incoming():
            if not self.is_allowed(version):
                name = key(version.parent_pkg)
                message = f"a negative pin forbids {name} {version_of(version)}"
                raise NoSolution(message, "excluded", [name], to_lift_pin(version.parent_pkg))
        for name in self.unsatisfied:
            if self.depcache.marked_delete(self._cache[name]) and name not in job.remove:
                raise NoSolution(broken_dependencies(self.unsatisfied))

    def _unmet(self, job: _SolverJob) -> List[str]:
        relations = self._relations
        lacking = [n for n, version in job.install.items() if not relations.will_have(version)]
        return lacking + [n for n in job.remove if relations.future(self._cache[n]) is not None]

    def _moving(self) -> Dict[str, Any]:
        return {key(p): p for p in filterfalse(self.depcache.marked_keep, self._cache.packages)}

    def _broken(self) -> List[str]:
        packages = self._cache.packages if self.depcache.broken_count else ()
        return sorted(key(package) for package in packages if self.depcache.is_inst_broken(package))

    def _solution(self, choices: List[Choice]) -> Solution:
        """Adds what dpkg left unfinished to the marks, and describes them for the client."""
        for name in self._database.half_installed():
            if name not in self.moved:
                self.depcache.set_reinstall(self._cache[name], True)
        if apt_pkg.config.find_b("APT::Get::Purge"):
            for package in filter(self.depcache.marked_delete, self.moved.values()):
                self.depcache.mark_delete(package, True)
        # dpkg configures these in any transaction, asked or not.
        pending = {name: self._cache[name] for name in self._database.broken()}
        self.moved = {**pending, **self.moved}
        outcome = {}
        for name, package in self.moved.items():
            version = self._relations.future(package)
            outcome[name] = Entry((version_of(version),), "installed") if version else Entry()
        requires, attracts = self._relations.edges(self.moved)
        essential = [name for name, p in self.moved.items() if p.essential or p.important]
        asked = {name for choice in choices for name in choice.standing.packages}
        unasked = {name for name, entry in outcome.items() if not entry.present} - asked
        kernels = sorted(unasked & self._database.running_kernel()) if unasked else []
        return Solution(
            outcome=outcome,
            targets=[choice.standing.packages for choice in choices],
            requires=requires,
            attracts=attracts,
            protected=[*essential, *kernels],
            permitted=sorted(self._database.leaving),
        )


def _common_versions(earlier: List[Any], offered: List[Any], want: Want) -> List[Any]:
    """Returns the versions in both lists, in the earlier order. A file's own copy wins."""
    ranked, other = (offered, earlier) if want.kind == "file" else (earlier, offered)
    shared = set(map(version_of, other))
    return [version for version in ranked if version_of(version) in shared]


def _in_apt_gets_order(versions: Iterable[Any]) -> Iterable[Any]:
    """Orders as apt-get does, which decides among alternatives. Since 2.5.4 it does not sort."""
    if apt_pkg.version_compare(apt_pkg.VERSION, "2.5.4") < 0:
        return sorted(versions, key=lambda version: int(version.parent_pkg.id))
    return versions


def broken_dependencies(names: Iterable[str]) -> str:
    return (
        f"the dependencies of {', '.join(list(names)[:8])} are broken on this host; "
        "run `apt-get install --fix-broken`"
    )
