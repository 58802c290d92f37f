"""The phases of a run pass these immutable values to each other.

A package state becomes a `Request`, with an `Item` for each thing that it asks for. Each phase
returns an `Outcome` with what it found out about the request, and a `Ledger` sums those up.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import ClassVar, NamedTuple, TypeVar

from pkgbatch.errors import Reason
from pkgbatch.plan.states import Package, PackageState
from pkgbatch.protocol.records import Answer, Scripts
from pkgbatch.providers import Fault, ProviderError, Solution, Standing, Want
from pkgbatch.report import Change
from pkgbatch.scheduling.options import options_for

Value = TypeVar("Value")

_MEND_THE_SCRIPT = "mend what the script reports, and run again"
_FAULTS: dict[str, tuple[Reason, str]] = {
    "clash": ("conflict", "choose one of the two packages, and leave out or remove the other"),
    "gone": ("download", "check that the repository can be reached and has this file"),
    "transient": ("download", "the server was busy or out of reach, so run again later"),
    "untrusted": ("untrusted", "check the signature, and the repository's key, with the vendor"),
    "script": ("script", _MEND_THE_SCRIPT),
    "trigger": ("script", _MEND_THE_SCRIPT),
    "drift": ("drift", "find out why the file differs; if that is expected, lock again"),
    "unkept": ("not_undoable", "mend the cause, leave that package out, or drop --undoable"),
}
"""Maps each kind of fault to the reason and the advice."""


class Failure(NamedTuple):
    reason: Reason
    message: str
    packages: tuple[str, ...] = ()
    """The solver, or the audit of its answer, finds these packages in the way."""
    advice: str = ""
    """Whoever finds the cause says here what to do about it, unless the message already does."""

    @classmethod
    def of_error(cls, error: ProviderError) -> Failure:
        return cls(error.reason, str(error), error.packages, error.advice)

    @classmethod
    def of_fault(cls, fault: Fault) -> Failure:
        reason, advice = _FAULTS.get(fault.kind, ("error", ""))
        return cls(reason, fault.message, advice=advice)

    @classmethod
    def of_standing(cls, standing: Standing) -> Failure:
        usual: Reason = "not_found" if standing.verdict == "unknown" else "error"
        return cls(standing.code or usual, standing.reason, advice=standing.advice)


def joined(failures: Sequence[Failure], separator: str = "; ") -> Failure | None:
    """Joins failures. `not_found` yields to any other reason, as a dry run hopes it will pass."""
    if not failures:
        return None
    reason = next((f.reason for f in failures if f.reason != "not_found"), failures[0].reason)
    packages = tuple(key for failure in failures for key in failure.packages)
    message = separator.join(failure.message for failure in failures)
    advice = "; ".join(dict.fromkeys(failure.advice for failure in failures if failure.advice))
    return Failure(reason, message, packages, advice)


@dataclass(frozen=True, eq=False)
class Item:
    """An item is one thing that a request asks for. Two items differ even if their wants agree."""

    want: Want
    written: Package | None = None
    """This is the entry of the state's `packages` that the item comes from."""
    is_dependency: bool = False
    """A lock adds such an item for a dependency. It gets no mark and no hold."""
    is_member: bool = False
    """A lock may put such items in the place of a group. Like the group, they set no marks."""

    def wanting(self, want: Want) -> Item:
        return replace(self, want=want)


@dataclass(frozen=True, eq=False)
class Request:
    state: PackageState
    items: tuple[Item, ...] = ()
    call: int = 0
    """This numbers the session's call that first brought it."""
    refusal: Failure | None = None

    names_packages: ClassVar[bool] = False
    """If this is true, the packages that meet it are marked, and guarded against later states."""
    may_downgrade: ClassVar[bool] = False
    """If this is true, the plan itself asks for its packages' moves, so a lock allows any."""
    idle_comment: ClassVar[str] = ""
    """A result that changed nothing has this comment in place of the usual one."""

    @property
    def wants(self) -> list[Want]:
        return [item.want for item in self.items]

    @property
    def wants_newest(self) -> bool:
        """Under a lock this is false even for `latest`, since the lock makes each want exact."""
        return any(want.ensure == "latest" and want.kind != "file" for want in self.wants)

    @property
    def has_files(self) -> bool:
        return any(want.kind == "file" for want in self.wants)

    @property
    def alters_the_offer(self) -> bool:
        """Until the next load, its local files and its streams are on offer to its neighbours."""
        return self.has_files or any(want.may_be_module for want in self.wants)

    @property
    def has_dependencies(self) -> bool:
        return any(item.is_dependency for item in self.items)

    def with_items(self, items: Iterable[Item]) -> Request:
        return replace(self, items=tuple(items))

    def refused(self, failure: Failure) -> Request:
        return replace(self, items=(), refusal=failure)


class InstallRequest(Request):
    """It installs, updates or removes the packages that its state names."""

    names_packages = True


class UpgradeRequest(Request):
    """It upgrades what is installed. Under a lock it has an item for each package."""

    idle_comment = "nothing to upgrade"


class AutoremoveRequest(Request):
    """It removes the dependencies that nothing needs any more."""

    idle_comment = "nothing to remove"


def all_wants(requests: Iterable[Request]) -> list[Want]:
    return [item.want for request in requests for item in request.items]


def by_item(
    requests: Iterable[Request], replies: Iterable[Value]
) -> dict[Request, dict[Item, Value]]:
    """Pairs a provider's replies to `all_wants` with their items. Nothing else relies on order."""
    remaining = iter(replies)
    return {request: dict(zip(request.items, remaining)) for request in requests}


def scripts_of(requests: Sequence[Request]) -> Scripts:
    """Returns what the package scripts of these requests' shared transaction run under."""
    options = options_for([request.state for request in requests])
    answers = {
        question: Answer(question, answer.type, answer.value)
        for request in requests
        for question, answer in request.state.debconf.items()
    }
    return Scripts(options.env, options.start_services, tuple(answers.values()))


class Outcome(NamedTuple):
    standings: Mapping[Item, Standing] | None = None
    """Maps each item to its standing. It is None until the request has been judged."""
    failure: Failure | None = None
    transaction: int | None = None
    changes: Mapping[str, Change] = {}
    dependencies: Mapping[str, Change] = {}
    holds: Mapping[str, bool] = {}
    notes: tuple[str, ...] = ()
    reconfigured: tuple[str, ...] = ()
    culprits: tuple[str, ...] = ()
    """A fault of these packages made the request fail."""
    downgraded: tuple[str, ...] = ()
    drifted: bool = False
    """If this is true, it counts as changed though no package moves, as for a mark in `check`."""
    reinstalled: tuple[str, ...] = ()
    modules: Mapping[str, Change] = {}

    def then(self, later: Outcome) -> Outcome:
        """Returns the sum of this outcome and a later one. The first failure counts."""
        return Outcome(
            self.standings if later.standings is None else later.standings,
            self.failure or later.failure,
            later.transaction or self.transaction,
            _chained(self.changes, later.changes),
            _chained(self.dependencies, later.dependencies),
            {**self.holds, **later.holds},
            self.notes + later.notes,
            self.reconfigured + later.reconfigured,
            self.culprits + later.culprits,
            self.downgraded + later.downgraded,
            self.drifted or later.drifted,
            self.reinstalled + later.reinstalled,
            _chained(self.modules, later.modules),
        )

    @property
    def judged(self) -> Mapping[Item, Standing]:
        """Returns the standings, of which there are none before the request is judged."""
        return self.standings or {}

    @property
    def met(self) -> bool:
        return self.standings is not None and all(s.verdict == "met" for s in self.judged.values())

    @property
    def pending(self) -> bool:
        return not self.failure and not self.met

    @property
    def packages(self) -> list[str]:
        return list(dict.fromkeys(key for s in self.judged.values() for key in s.packages))

    @property
    def named(self) -> list[str]:
        """Returns the packages, without the dependencies that a lock moved."""
        own = (standing for item, standing in self.judged.items() if not item.is_dependency)
        return list(dict.fromkeys(key for standing in own for key in standing.packages))

    def having(self, *verdicts: str) -> list[Standing]:
        return [standing for standing in self.judged.values() if standing.verdict in verdicts]

    def failure_of(self, *verdicts: str) -> Failure | None:
        return joined(list(map(Failure.of_standing, self.having(*verdicts))))


Outcomes = Mapping[Request, Outcome]


class Ledger(dict[Request, Outcome]):
    """A ledger sums up the outcomes that the phases return."""

    def record(self, found: Outcomes) -> None:
        for request, later in found.items():
            self[request] = self[request].then(later) if request in self else later

    @property
    def pending(self) -> list[Request]:
        return [request for request, outcome in self.items() if outcome.pending]


def for_each(requests: Iterable[Request], phase: Callable[[Request], Outcome]) -> Outcomes:
    """Runs a phase on one request at a time, so that a provider's error fails only that one."""
    found = {}
    for request in requests:
        try:
            found[request] = phase(request)
        except ProviderError as error:
            found[request] = Outcome(failure=Failure.of_error(error))
    return found


def failed(requests: Iterable[Request], failure: Failure) -> Outcomes:
    return dict.fromkeys(requests, Outcome(failure=failure))


def replaces(change: Change) -> bool:
    """Tells whether one version replaces another, rather than joins it."""
    return bool(change.old and change.new) and "," not in change.old + change.new


def _chained(earlier: Mapping[str, Change], later: Mapping[str, Change]) -> Mapping[str, Change]:
    """Joins two sets of changes, since a retry may move a package a second time."""
    again = {k: Change(old=c.old, new=later[k].new) for k, c in earlier.items() if k in later}
    return {key: c for key, c in {**earlier, **later, **again}.items() if c.old != c.new}


@dataclass(frozen=True, eq=False)
class Changeset:
    """A changeset is a solution, with the requests that it answers."""

    solution: Solution
    targets: Mapping[Request, Mapping[Item, Sequence[str]]]
    """Maps each request, in order, to the packages of each of its items."""
    keep: Sequence[str] = ()
    """The solver was told to leave these packages alone."""
    implied: Collection[Want] = ()
    """The solver was not given these wants, because earlier requests bring them about."""
    earliest: Mapping[str, int] = field(default_factory=dict)
    """Maps a package to the place of the first request that may be credited with its change."""

    def packages_of(self, request: Request) -> list[str]:
        return [key for keys in self.targets[request].values() for key in keys]

    @cached_property
    def askers(self) -> dict[str, list[Request]]:
        """Maps each package to the requests that name it."""
        askers: dict[str, list[Request]] = {}
        for request, targets in self.targets.items():
            for item, keys in targets.items():
                if item.is_dependency or item.want in self.implied:
                    continue
                for key in keys:
                    askers.setdefault(key, []).append(request)
        return askers
