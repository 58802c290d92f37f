"""Seeded state trees: scenes in which the order matters, among states to which it does not."""

import random
from copy import deepcopy
from typing import NamedTuple

from tests.support import cast, scenes
from tests.support.families import family_scene
from tests.support.outcomes import Tree
from tests.support.scenes import managed
from tests.support.sls import arguments_of, declare, handler, installed, run

MODES = {
    "auto": {"pkgbatch": True},
    "declared": {"pkgbatch": {"order": "declared"}},
    "graph": {"pkgbatch": {"order": "graph"}},
    "aggregate": {"pkgbatch": True, "state_aggregate": True},
}


class Case(NamedTuple):
    mode: str
    tree: Tree
    faulty: bool
    """A script fails or a repository is down, so nothing need be batched."""


def random_case(seed, provider):
    return _Author(seed, provider).case()


class _Author:
    """Under `graph` and `state_aggregate` the author's word is taken, so this one keeps it."""

    def __init__(self, seed, provider):
        self._chance = chance = random.Random(f"{provider} tree {seed}")
        self._provider = provider
        (self._mode,) = chance.choices(list(MODES), [68, 8, 10, 14])
        self._trusted = self._mode in ("graph", "aggregate")
        self._spare = chance.sample(cast.PLAIN + cast.PRIVATE, len(cast.PLAIN + cast.PRIVATE))

    def case(self):
        chance = self._chance
        chosen = self._scenes()
        numbered = chance.random() < {"graph": 0.35, "aggregate": 0.15}.get(self._mode, 0.05)
        threads = [self._thread(scene, numbered) for scene in chosen]
        states = self._interleaved([*threads, self._bystanders()])
        if self._mode == "graph":
            _declare_a_configuring_package(dict(states))
        rehearsal = chance.random() < 0.04
        odds = {"graph": 0, "aggregate": 0.45}.get(self._mode, 0.12)
        killed = not (rehearsal or numbered) and chance.random() < odds
        setup = [scene.setup for scene in chosen]
        if killed:
            states = self._with_a_kill(states)
            setup.append(scenes.reboot_service())
        half = len(states) // 2
        tree = Tree(
            {"one": dict(states[:half]), "two": dict(states[half:])},
            "\n".join(filter(None, setup)),
            tuple(name for scene in chosen for name in scene.installed),
            tuple(name for scene in chosen for name in scene.held),
            (("test", True),) if rehearsal else (),
            killed,
        )
        return Case(self._mode, tree, any(name in ("failing", "depot") for name, _ in states))

    def _scenes(self):
        chance = self._chance
        with_family = chance.random() < 0.3
        count = chance.choice([0, 1, 1] if with_family else [1, 2, 2, 3])
        groups = chance.choices(scenes.GROUPS, scenes.WEIGHTS, k=count)
        plays = [chance.choice(g) for number, g in enumerate(groups) if g not in groups[:number]]
        chosen = [self._shuffled(play(chance, self._provider)) for play in plays]
        if with_family:
            chosen.append(family_scene(chance, self._provider, self._trusted))
        if chance.random() < 0.14:
            # After a half-installed package every call of apt fails, which no requisite can say.
            cleanly = self._trusted and self._provider == "apt"
            chosen.append(scenes.a_script_fails(chance, cleanly))
        return chosen

    def _shuffled(self, scene):
        states = list(scene.states.items())
        if self._chance.random() < 0.15:
            self._chance.shuffle(states)
        return scene._replace(states=dict(states))

    def _thread(self, scene, numbered):
        """The scene's states, mostly after a package that could take later ones with it."""
        chance = self._chance
        states = [(name, deepcopy(state)) for name, state in scene.states.items()]
        if self._trusted and not (numbered or scene.through_the_manager):
            for (earlier, _), (_, state) in zip(states, states[1:]):
                if not any("onfail" in argument for argument in arguments_of(state)):
                    _require(state, earlier)
        if chance.random() < 0.8:
            leader = self._spare.pop()
            for _, state in states:
                if not _is_a_package(state) and chance.random() < 0.6:
                    _require(state, leader)
            states.insert(0, (leader, installed()))
        for number, (_, state) in enumerate(states if numbered else ()):
            arguments_of(state).append({"order": 20000 + 10000 * number})
        return states

    def _bystanders(self):
        chance, states = self._chance, []
        for _ in range(chance.randint(1, 3)):
            name = self._spare.pop()
            states.append((name, declare(chance.choice(["pkg.installed"] * 6 + ["pkg.latest"]))))
            others = [
                managed(f"/etc/{name}/main.cnf", require=[name]),
                managed(f"/etc/role{len(states)}.conf"),
                declare("file.directory", name=f"/srv/role{len(states)}", mode=750),
                handler(onchanges=[name]),
                declare("test.nop"),
            ]
            if not self._trusted:  # accounts are numbered in the order in which they are made
                others.append(declare("group.present", name=f"role{len(states)}"))
            if chance.random() < 0.7:
                states.append((f"after-{name}", chance.choice(others)))
        return states

    def _interleaved(self, threads):
        """Each keeps its order, and tends to stay together."""
        states, thread = [], []
        while threads := [each for each in threads if each]:
            if not thread or self._chance.random() < 0.2:
                thread = self._chance.choice(threads)
            states.append(thread.pop(0))
        return states

    def _with_a_kill(self, states):
        """It comes first: a second run of an earlier scene would rightly see what came early."""
        chance = self._chance
        first, later = self._spare.pop(), self._spare.pop()
        restart = chance.choice([run(scenes.KILL, onchanges=[first]), declare("service.running")])
        opening = [(first, installed()), ("restart", restart), (later, installed())]
        return [*opening, ("told", handler(onchanges=[later])), *states]


def _declare_a_configuring_package(states):
    """`graph` orders the run before it reads an archive, and this one concerns every package."""
    packages = [name for name, state in states.items() if _is_a_package(state)]
    if "configuration" in packages:
        place = packages.index("configuration")
        for earlier in packages[:place]:
            _require(states["configuration"], earlier)
        for later in packages[place + 1 :]:
            _require(states[later], "configuration")


def _is_a_package(state):
    return next(iter(state)).startswith("pkg.")


def _require(state, name):
    arguments = arguments_of(state)
    for argument in arguments:
        if "require" in argument:
            argument["require"].append(name)
            return
    arguments.append({"require": [name]})
