"""The scheduler hands out work in the order that needs the fewest transactions."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from heapq import heappop, heappush
from typing import Literal, Union

from pkgbatch.plan.model import Plan
from pkgbatch.plan.states import LoneState, PackageState, State
from pkgbatch.protocol.records import Options
from pkgbatch.scheduling import requisites
from pkgbatch.scheduling.lookahead import Lookahead
from pkgbatch.scheduling.options import options_of, takes_removals
from pkgbatch.scheduling.requisites import Ending, Veto


@dataclass(frozen=True)
class Withheld:
    """The state's requisites do not let it run. It is already finished."""

    state: State
    status: Literal["blocked", "skipped"]
    reason: str


@dataclass(frozen=True)
class RunStep:
    """The caller runs this step, repository state or module state, and calls `finish`."""

    state: LoneState


@dataclass(frozen=True)
class Check:
    """These states may run. The caller finishes those that need no transaction; the rest wait."""

    states: tuple[PackageState, ...]


@dataclass(frozen=True)
class Batch:
    """The caller runs these states as one transaction, and calls `finish` for each."""

    states: tuple[PackageState, ...]


Work = Union[Withheld, RunStep, Check, Batch]


class Scheduler:
    """The caller iterates over a scheduler, does each piece of work, and reports with `finish`.

    Everything that costs no transaction goes first, so each batch is as large as it can be.
    `host_recommends` lets states that spell out the host's default share a batch with those that
    are silent; a function is asked again before each batch, since a state may change it.
    `likely_satisfied` names states that the look-ahead need not plan for.
    """

    def __init__(
        self,
        plan: Plan,
        *,
        host_recommends: bool | Callable[[], bool | None] | None = None,
        likely_satisfied: Collection[str] = (),
    ) -> None:
        self._graph = graph = plan.graph
        self._ask_host = host_recommends if callable(host_recommends) else None
        self._host_recommends = None if callable(host_recommends) else host_recommends
        self._options = self._options_by_node()
        self._finished: set[int] = set()
        self._idle = {graph.position[name] for name in likely_satisfied}
        self._waits = [len(targets) for targets in graph.before]
        self._endings = [Ending(ok=False, changed=False)] * len(graph.states)
        self._released = [node for node, count in enumerate(self._waits) if not count]
        self._unchecked: list[int] = []
        self._handed_out: set[int] = set()
        self._alone: list[int] = []
        self._alone_and_awaited: set[int] = set()
        self._queues: dict[Options | None, list[int]] = {}
        self._route: deque[Options | None] = deque()
        self._work = self._schedule()

    def __iter__(self) -> Iterator[Work]:
        return self

    def __next__(self) -> Work:
        return next(self._work)

    def finish(self, state_id: str, *, ok: bool, changed: bool) -> None:
        """Records how a state of the latest piece of work has ended."""
        node = self._graph.position.get(state_id)
        if node is None or node not in self._handed_out:
            raise ValueError(f"the state {state_id!r} is not running")
        self._handed_out.remove(node)
        self._retire(node, Ending(ok, changed))

    def watched_changes(self, state_id: str) -> tuple[str, ...]:
        """Returns the states that this one watches and that succeeded with changes."""
        kinds = self._graph.requisites[self._graph.position[state_id]]
        watched = [*kinds.get("watch", ()), *kinds.get("watch_any", ())]
        nodes = dict.fromkeys(requisites.changed(watched, self._endings))
        return tuple(self._graph.states[node].id for node in nodes)

    def abandon(self, reason: str) -> list[Withheld]:
        """Ends the schedule, and returns every unfinished state as blocked."""
        self._work = iter(())
        unfinished = (s for n, s in enumerate(self._graph.states) if n not in self._finished)
        return [Withheld(state, "blocked", reason) for state in unfinished]

    def _options_by_node(self) -> dict[int, Options | None]:
        batched = ((n, state) for n, state in self._graph.packages.items() if state.batch)
        return {node: options_of(state, self._host_recommends) for node, state in batched}

    def _regroup(self, host_recommends: bool | None) -> None:
        if host_recommends != self._host_recommends:
            self._host_recommends = host_recommends
            self._options = self._options_by_node()
            ready = [node for queue in self._queues.values() for node in queue]
            self._queues = {}
            for node in sorted(ready):
                self._queues.setdefault(self._options[node], []).append(node)
            self._route.clear()

    def _schedule(self) -> Iterator[Work]:
        while True:
            if self._released:
                yield from self._release(heappop(self._released))
            elif self._unchecked:
                yield from self._check()
            elif self._alone or self._queues:
                yield self._next_batch()
            else:
                return
            if self._handed_out:
                name = self._graph.states[min(self._handed_out)].id
                raise RuntimeError(f"finish the state {name!r} before asking for more work")

    def _release(self, node: int) -> Iterator[Work]:
        state = self._graph.states[node]
        if veto := self._veto(node):
            self._retire(node, Ending(ok=veto.status == "skipped", changed=False))
            self._drop_from_route(node)
            yield Withheld(state, *veto)
        elif isinstance(state, PackageState):
            self._unchecked.append(node)
        else:
            self._handed_out.add(node)
            yield RunStep(state)

    def _veto(self, node: int) -> Veto | None:
        return requisites.veto(self._graph, node, self._endings)

    def _check(self) -> Iterator[Work]:
        nodes, self._unchecked = sorted(self._unchecked), []
        yield Check(self._hand_out(nodes))
        for node in nodes:
            if node not in self._handed_out:
                self._drop_from_route(node)
            elif node not in self._options:
                heappush(self._alone, node)
                if self._graph.after[node]:
                    self._alone_and_awaited.add(node)
            else:
                heappush(self._queues.setdefault(self._options[node], []), node)
                if node in self._idle:
                    self._idle.remove(node)
                    self._route.clear()
        self._handed_out.clear()

    def _drop_from_route(self, node: int) -> None:
        if node in self._options and node not in self._idle:
            self._idle.add(node)
            self._route.clear()

    def _next_batch(self) -> Batch:
        # A state that runs alone costs one transaction whenever it goes. So it keeps its place in
        # the plan, unless going first releases others.
        if self._alone_and_awaited or (
            self._alone and all(self._alone[0] < queue[0] for queue in self._queues.values())
        ):
            self._alone_and_awaited.discard(self._alone[0])
            return Batch(self._hand_out([heappop(self._alone)]))
        if self._ask_host and sum(map(len, self._queues.values())) > 1:
            self._regroup(self._ask_host())
        options = self._next_options()
        removals = self._queues.pop(None, []) if options is None or takes_removals(options) else []
        return Batch(self._hand_out(sorted(self._queues.pop(options, []) + removals)))

    def _next_options(self) -> Options | None:
        planned = self._route.popleft() if self._route else None
        choices = [options for options in self._queues if options is not None]
        if len(choices) < 2:
            return choices[0] if choices else None
        if planned is None or planned not in self._queues:
            keys = {n: key for n, key in self._options.items() if n not in self._idle}
            ready = (node for queue in self._queues.values() for node in queue)
            self._route = deque(Lookahead(self._graph, keys, self._waits).route(ready))
            planned = self._route.popleft()
        return planned

    def _hand_out(self, nodes: list[int]) -> tuple[PackageState, ...]:
        self._handed_out.update(nodes)
        return tuple(self._graph.packages[node] for node in nodes)

    def _retire(self, node: int, ending: Ending) -> None:
        self._endings[node] = ending
        self._finished.add(node)
        for follower in self._graph.after[node]:
            self._waits[follower] -= 1
            if not self._waits[follower]:
                heappush(self._released, follower)
