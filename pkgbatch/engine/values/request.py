"""A request is a package state in a provider's terms. Each kind of state has a class here."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, TypeVar

from pkgbatch.engine.values.failure import Failure
from pkgbatch.plan import constraints, spellings
from pkgbatch.plan.states import Package, PackageState
from pkgbatch.protocol.records import Answer, Scripts, Want
from pkgbatch.scheduling.options import options_for

Value = TypeVar("Value")


@dataclass(frozen=True, eq=False)
class Item:
    """An item is one thing that a request asks for. Two items differ even if their wants agree."""

    want: Want
    written: Package | None = None
    """This is the entry of the state's `packages` that the item comes from."""
    is_dependency: bool = False
    """A lock adds such an item for a dependency. It gets no mark and no hold."""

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


def request_for(state: PackageState, family: str, call: int = 0) -> Request:
    """Decides, for the whole engine, which kind of request a state is."""
    left_alone = tuple((pattern, "excluded") for pattern in state.exclude)
    if state.upgrade:
        want = Want("upgrade", state.upgrade, "latest", keeps_mark=True, left_alone=left_alone)
        want = want._replace(may_remove=state.allow_remove, excluded=state.exclude)
        return UpgradeRequest(state, (Item(want),), call)
    if state.autoremove:
        want = Want("autoremove", "", "removed", left_alone=left_alone)
        return AutoremoveRequest(state, (Item(want),), call)
    try:
        return InstallRequest(state, tuple(_items(state, family)), call)
    except ValueError as error:
        return InstallRequest(state, (), call, Failure("unsupported", str(error)))


def _items(state: PackageState, family: str) -> Iterator[Item]:
    """Raises `ValueError`, with the form to write, for an entry that has no single meaning."""
    for index, entry in enumerate(state.packages):
        if not (spelling := entry.spelling_on(family)):
            continue
        kind, target, version = spelling
        if kind == "file" or (kind != "url" and target.endswith(spellings.PACKAGE_FILES)):
            path = os.path.join(state.directory("packages", index), target)
            if state.removes and (kind == "file" or os.path.isfile(path)):
                raise ValueError(f"{target} is a file; to remove its package, write the name")
            target = path if kind == "file" else target
        if "://" in target and kind != "url":
            raise ValueError(f"{target} is a URL; write it as {{url: URL, sha256: CHECKSUM}}")
        if kind != "name" and (entry.version or entry.arch):
            raise ValueError(f"version and arch go with a name, and {entry.name} is a {kind}")
        constraint = constraints.parse(version) + constraints.parse(entry.version)
        want = Want(kind, target, state.ensure, constraint, entry.arch, state.from_repo, state.hold)
        yield Item(want._replace(keeps_mark=state.mark != "manual"), entry)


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
