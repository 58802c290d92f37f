"""Finds the problems between states: bad ids, unknown requisites, cycles and contradictions."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from itertools import islice

from pkgbatch.errors import Origin, Problem
from pkgbatch.plan.constraints import Constraint, plainly_disjoint
from pkgbatch.plan.contradictions import MAX_VERSIONS, Disjoint, Mention, contradictions
from pkgbatch.plan.graph import Graph
from pkgbatch.plan.origins import KeyPath
from pkgbatch.plan.states import ModuleState, PackageState, State, Step
from pkgbatch.plan.states.base import variables_of
from pkgbatch.plan.states.items import FAMILIES
from pkgbatch.plan.states.module import MODULE
from pkgbatch.text import quote, suggestion

MAX_PROBLEMS = 200

_SUGGESTION_BUDGET = 200_000  # This limits comparisons, as each suggestion looks at every id.


def problems_of(graph: Graph, ids: Collection[str]) -> list[Problem]:
    """Returns the graph's problems. `ids` also has the invalid states, which the graph lacks."""
    problems = list(islice(_structural_problems(graph, ids), MAX_PROBLEMS))
    for family in FAMILIES:
        problems += contradiction_problems(graph, family, plainly_disjoint)
    return list(dict.fromkeys(problems))


def contradiction_problems(graph: Graph, family: str, disjoint: Disjoint) -> list[Problem]:
    problems = []
    for first, second in islice(contradictions(graph, family, disjoint), MAX_PROBLEMS):
        earlier, there = _describe(graph, first)
        later, here = _describe(graph, second)
        earlier += f" ({there})" if there else ""
        problems.append(Problem(here, f"{later}, but {earlier}, and no requisite orders the two"))
    return problems


def opposed_states(states: Sequence[PackageState], family: str) -> dict[str, str]:
    """Maps the id of each state that contradicts an earlier one to an explanation."""
    graph = Graph(states, requisites=False)
    return {
        states[second.node].id: f"{_describe(graph, second)[0]}, but {_describe(graph, first)[0]}"
        for first, second in contradictions(graph, family, plainly_disjoint)
    }


def missing_steps(states: Sequence[State], functions: Collection[str]) -> Iterator[Problem]:
    for step in (state for state in states if isinstance(state, Step)):
        if step.use and step.use not in functions and step.use not in step.step_files:
            hint = suggestion(step.use, {*functions, *step.step_files})
            hint = hint or f" (there is no steps/{step.use}.py)"
            yield _problem(step, f"no custom step is named {quote(step.use)}{hint}", "use")


def unknown_variables(states: Sequence[State]) -> Iterator[Problem]:
    for state in (state for state in states if state.when):
        variables = variables_of(state)
        for name in variables.unusable(state.when):
            yield _problem(state, f"when: {variables.why_no_value(name)}", "when", name)


def _problem(state: State, message: str, *path: str | int) -> Problem:
    return Problem(state.origin(*path), f"state {quote(state.id)}: {message}")


def _describe(graph: Graph, mention: Mention) -> tuple[str, Origin | None]:
    state = graph.packages[mention.node]
    hold = {True: " and held", False: " and not held", None: ""}[state.hold]
    demand = f"state {quote(state.id)} wants {state.packages[mention.item]} {state.ensure}{hold}"
    return demand, state.origin("packages", mention.item)


def _structural_problems(graph: Graph, ids: Collection[str]) -> Iterator[Problem]:
    for node, state in enumerate(graph.states):
        if graph.position[state.id] != node:
            yield _problem(state, "duplicate id")
    budget = _SUGGESTION_BUDGET
    for node, kind, item, target in graph.unknown:
        if target not in ids:
            hint = suggestion(target, ids) if budget > 0 else ""
            budget -= len(ids)
            message = f"{kind} names the unknown state {quote(target)}{hint}"
            yield _problem(graph.states[node], message, kind, item)
    yield from unknown_variables(graph.states)
    yield from _too_many_versions(graph)
    yield from _opposed_answers(graph)
    yield from _opposed_streams(graph)
    for cycle in graph.cycles():
        yield _cycle(graph, cycle)


def _too_many_versions(graph: Graph) -> Iterator[Problem]:
    versions: dict[str, set[Constraint]] = {}
    for state in graph.packages.values():
        for index, item in enumerate(state.packages):
            families = FAMILIES if isinstance(item.name, dict) else FAMILIES[:1]
            for name, constraint in set(map(item.constraint_on, families)):
                if not (name and constraint):
                    continue
                asked = versions.setdefault(name, set())
                if len(asked) == MAX_VERSIONS and constraint not in asked:
                    message = f"{name} is over the limit of {MAX_VERSIONS} different versions"
                    yield _problem(state, message, "packages", index)
                asked.add(constraint)


def _opposed_answers(graph: Graph) -> Iterator[Problem]:
    """Finds two answers to one question, which would reconfigure the package in every run."""
    first: dict[str, PackageState] = {}
    for state in graph.packages.values():
        for question, answer in state.debconf.items():
            other = first.setdefault(question, state)
            if other.debconf[question].value != answer.value and not (state.gates or other.gates):
                message = f"the state {quote(other.id)} has another answer to {question}"
                yield _problem(state, message, "debconf", question)


def _opposed_streams(graph: Graph) -> Iterator[Problem]:
    """Finds two choices for one module, which would undo each other in every run."""
    first: dict[str, tuple[int, str]] = {}
    for node, state in enumerate(graph.states):
        for name, choice, path in _choices_of_modules(state):
            if node in graph.skipped or graph.conditions(node):
                continue
            other, earlier = first.setdefault(name, (node, choice))
            ordered = other != node and (graph.precedes(other, node) or graph.precedes(node, other))
            if earlier != choice and not ordered:
                rival = quote(graph.states[other].id)
                yield _problem(state, f"it wants {choice}, but {rival} wants {earlier}", *path)


def _choices_of_modules(state: State) -> Iterator[tuple[str, str, KeyPath]]:
    """Yields each module that the state sets, its choice in words, and where that is written."""
    if isinstance(state, ModuleState):
        yield state.name, state.summary, ("module",)
    elif isinstance(state, PackageState) and not state.removes:
        for index, item in enumerate(state.packages):
            name = item.name_on("rpm") or ""
            if name.startswith("@") and (found := MODULE.match(name, 1)) and found["stream"]:
                yield found["name"], f"{found[0]} enabled", ("packages", index)


def _cycle(graph: Graph, cycle: list[int]) -> Problem:
    names = [graph.states[node].id for node in cycle]
    links = [graph.link(node, target) for node, target in zip(cycle, cycle[1:])]
    shown = names if len(names) <= 40 else [*names[:20], "...", *names[-20:]]
    message = f"requisite cycle: {' -> '.join(shown)}"
    if "declared order" in links:
        message += " (with order: declared, no requisite may point forward across a step)"
    return _problem(graph.states[cycle[0]], message, links[0])
