"""A package state in a provider's terms."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import TypeVar

from pkgbatch.engine.values.failure import Failure
from pkgbatch.plan import constraints, spellings
from pkgbatch.plan.states import PackageState
from pkgbatch.protocol.records import Answer, Scripts
from pkgbatch.providers import Want
from pkgbatch.scheduling.options import options_for

Reply = TypeVar("Reply")


@dataclass(frozen=True, eq=False)
class Request:
    state: PackageState
    wants: tuple[Want, ...]
    call: int
    """Which of the session's calls first brought it."""
    refusal: Failure | None = None
    unnamed: frozenset[Want] = frozenset()
    """Wants that a lock added for dependencies. They come last, and get no marks and no holds."""

    @classmethod
    def of(
        cls, state: PackageState, family: str, call: int = 0, conflict: str | None = None
    ) -> Request:
        if conflict:
            return cls(state, (), call, Failure("conflict", conflict))
        try:
            return cls(state, tuple(_wants(state, family)), call)
        except ValueError as error:
            return cls(state, (), call, Failure("unsupported", str(error)))

    @property
    def wants_newest(self) -> bool:
        """Under a lock this is false even for `latest`, since the lock makes each want exact."""
        return any(want.ensure == "latest" and want.kind != "file" for want in self.wants)

    @property
    def has_files(self) -> bool:
        return any(want.kind == "file" for want in self.wants)


def all_wants(requests: Iterable[Request]) -> list[Want]:
    return [want for request in requests for want in request.wants]


def by_request(requests: Iterable[Request], answers: Sequence[Reply]) -> dict[Request, list[Reply]]:
    """A provider answers `all_wants(requests)` in order. Nothing else relies on that."""
    remaining = iter(answers)
    return {request: list(islice(remaining, len(request.wants))) for request in requests}


def scripts_of(requests: Sequence[Request]) -> Scripts:
    """For requests that may share a transaction."""
    options = options_for([request.state for request in requests])
    answers = {
        question: Answer(question, answer.type, answer.value)
        for request in requests
        for question, answer in request.state.debconf.items()
    }
    return Scripts(options.env, options.start_services, tuple(answers.values()))


def _wants(state: PackageState, family: str) -> Iterator[Want]:
    """Raises `ValueError`, with the form to write, for an item that has no one meaning."""
    spared = tuple((pattern, "excluded") for pattern in state.exclude)
    if state.upgrade:
        upgrade = Want("upgrade", state.upgrade, "latest", keeps_mark=True, left_alone=spared)
        yield upgrade._replace(may_remove=state.allow_remove, excluded=state.exclude)
    if state.autoremove:
        yield Want("autoremove", "", "removed", left_alone=spared)
    for index, item in enumerate(state.packages):
        if spelling := item.spelling_on(family):
            kind, target, version = spelling
            if kind == "file" or (kind != "url" and target.endswith(spellings.PACKAGE_FILES)):
                path = os.path.join(state.directory("packages", index), target)
                if state.removes and (kind == "file" or os.path.isfile(path)):
                    raise ValueError(f"{target} is a file; to remove its package, write the name")
                target = path if kind == "file" else target
            if "://" in target and kind != "url":
                raise ValueError(f"{target} is a URL; write it as {{url: URL, sha256: CHECKSUM}}")
            if kind != "name" and (item.version or item.arch):
                raise ValueError(f"version and arch go with a name, and {item.name} is a {kind}")
            constraint = constraints.parse(version) + constraints.parse(item.version)
            want = Want(
                kind, target, state.ensure, constraint, item.arch, state.from_repo, state.hold
            )
            yield want._replace(keeps_mark=state.mark != "manual")
