"""Chooses the later package states that may run now, beside the one that Salt has called."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

from pkgbatch import PackageState
from pkgbatch.integrations.salt import hazards
from pkgbatch.integrations.salt.lowstate import Chunk, Lowstate
from pkgbatch.integrations.salt.translation import GATES, NotUnderstood, translate

Results = Mapping[str, Mapping[str, Any]]


class Split(NamedTuple):
    """Why a state was left for later."""

    by: Chunk
    reason: str


class Gathering:
    def __init__(
        self, lowstate: Lowstate, finished: Results, order: str, done_early: Collection[str] = ()
    ) -> None:
        """`done_early` has the tags of the states of earlier batches that await their turn."""
        self._lowstate = lowstate
        self._finished = finished
        self._order = order
        self._done_early = done_early
        self._passed: list[Chunk] = []
        self._claims: dict[str, tuple[Chunk, object]] = {}
        self.members: dict[Chunk, PackageState] = {}
        self.left: dict[Chunk, Split] = {}
        self.barrier: Split | None = None
        """What stopped the search: nothing after it was considered."""

    def gather(self, leader: Chunk, state: PackageState) -> None:
        self._leader = leader
        self._admit(leader, state)
        for chunk in self._lowstate.still_to_run(self._finished):
            if self.barrier:
                return
            if chunk is not leader and chunk.tag not in self._done_early:
                self._consider(chunk)

    def _consider(self, chunk: Chunk) -> None:
        try:
            state = translate(chunk)
        except NotUnderstood as why:
            stock = f"runs through stock Salt: {why}"
            self._pass(chunk, stock if chunk.kind == "pkg" else hazards.affects_packages(chunk))
            return
        if split := self._why_not_ready(chunk) or self._why_not_moved(chunk, state):
            self.left[chunk] = split
            self._claim(chunk, state, pending=True)
            plain = not state.removes and state.hold is None and not state.from_repo
            pinned = any(item.version or item.file for item in state.packages)
            risky = not plain or pinned or hazards.adds_repository(state)
            self._pass(chunk, "may change what later packages resolve to" if risky else None)
        else:
            self._admit(chunk, state)

    def _admit(self, chunk: Chunk, state: PackageState) -> None:
        self.members[chunk] = state
        self._claim(chunk, state, pending=False)
        if reason := hazards.stops_the_run(chunk):
            self.barrier = Split(chunk, reason)
        elif self._order == "auto" and hazards.adds_repository(state):
            self.barrier = Split(chunk, "may add a repository")

    def _pass(self, chunk: Chunk, hazard: str | None) -> None:
        self._passed.append(chunk)
        reason = hazards.stops_the_run(chunk)
        if self._order == "declared":
            reason = "comes between them, and the order is declared"
        elif self._order == "auto":
            reason = (
                reason or hazard or ("has an order" if chunk.explicit_order is not None else None)
            )
        self.barrier = Split(chunk, reason) if reason else None

    def _why_not_ready(self, chunk: Chunk) -> Split | None:
        if gate := next((gate for gate in GATES if gate in chunk.low), None):
            return Split(chunk, f"has {gate}")
        if chunk.unresolved:
            return Split(chunk, "has a requisite that cannot be found")
        for kind, targets in chunk.requisites.items():
            if kind not in ("require", "watch"):  # 3006 and 3008 judge the others differently
                return Split(chunk, f"has {kind}")
            for target in targets:
                result = self._finished.get(target.tag)
                if result is None or "proc" in result:
                    return Split(target, "is a requisite that has not finished")
                if result["result"] is False or result.get("skip_req"):
                    return Split(target, "is a requisite that did not succeed")
        return None

    def _why_not_moved(self, chunk: Chunk, state: PackageState) -> Split | None:
        for name, claim in _claims_of(state).items():
            if name in self._claims and self._claims[name][1] != claim:
                return Split(self._claims[name][0], f"also speaks of {name}")
        if self._order != "graph" and chunk.explicit_order != self._leader.explicit_order:
            return Split(self._leader if chunk.explicit_order is None else chunk, "has an order")
        if self._order != "auto":
            return None
        for earlier in self._passed:
            if "sources" in chunk.low and earlier.kind != "pkg":
                return Split(earlier, "may provide a source")
            same_file = earlier.low.get("__sls__") == chunk.low.get("__sls__")
            if same_file and not _follows_a_package(earlier):
                return Split(earlier, "comes first in the same SLS file")
        return None

    def _claim(self, chunk: Chunk, state: PackageState, *, pending: bool) -> None:
        """A later state may repeat a member's wish, but must not take a waiting state's credit."""
        for name, claim in _claims_of(state).items():
            if pending or name not in self._claims:
                self._claims[name] = chunk, None if pending else claim


def _claims_of(state: PackageState) -> dict[str, object]:
    return {
        item.file or str(item.name).partition(":")[0]: (
            state.ensure,
            state.hold,
            state.from_repo,
            item,
        )
        for item in state.packages
    }


def _follows_a_package(chunk: Chunk) -> bool:
    seen, trail = {chunk}, [chunk]
    while trail:
        targets = [target for target in trail.pop().targets if target not in seen]
        if any(target.kind == "pkg" for target in targets):
            return True
        seen.update(targets)
        trail += targets
    return False
