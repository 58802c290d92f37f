"""Random state trees, under the extension and under stock Salt."""

from copy import deepcopy
from itertools import groupby

import pytest
import yaml

from tests.support import cast
from tests.support.differences import differences, in_words
from tests.support.families import CHOICES
from tests.support.outcomes import outcome_of, stock_outcome_of
from tests.support.sls import arguments_of
from tests.support.trees import MODES, random_case


def states_of(tree):
    return {name: state for states in tree.files.values() for name, state in states.items()}


def another_choice(ours, stock):
    """The state that met alternatives, and the one that a joint solve took in place of stock's."""
    for name, result in ours.results.items():
        theirs = stock.results.get(name, {}).get("changes", {})
        for package, alternatives in CHOICES.items():
            taken = [each for each in alternatives if each in result["changes"]]
            if (
                package in theirs
                and len(taken) == 1
                and set(alternatives) & theirs.keys() - {*taken}
            ):
                return name, taken[0]
    return None


def asking_for(alternative, name, tree):
    tree = deepcopy(tree)
    arguments = arguments_of(states_of(tree)[name])
    named = arguments.pop(0)
    arguments.append({"pkgs": [*(named.get("pkgs") or [named["name"]]), alternative]})
    return tree


def has_plain_neighbours(tree, stock):
    """Two package states in a row that nothing could keep apart."""
    states = states_of(tree)
    plain = [
        name in cast.PLAIN and states[name] == {"pkg.installed": []} and bool(result["changes"])
        for name, result in stock.results.items()
    ]
    return any(map(all, zip(plain, plain[1:])))


def verdict(tree, ours, stock):
    states = states_of(tree)
    kinds = [next(iter(states[result["__id__"]]))[:4] for result in stock.results.values()]
    stretches = groupby(zip(kinds, stock.results.values()), key=lambda pair: pair[0])
    busy = sum(kind == "pkg." and any(r["changes"] for _, r in run) for kind, run in stretches)
    if ours.transactions >= stock.transactions:
        return "as many transactions"
    return "fewer, by passing a state" if ours.transactions < busy else "fewer"


@pytest.mark.parametrize(
    ("series", "provider"),
    [
        *((3008, provider) for provider in ("apt", "dnf", "dnf5")),
        *(pytest.param(3006, provider, marks=pytest.mark.long) for provider in ("apt", "dnf")),
    ],
)
def test_a_random_tree_ends_as_under_stock_salt(series, provider, seed, record_property):
    mode, tree, faulty = random_case(f"{series} {seed}", provider)
    print(mode, tree._replace(files={}), yaml.safe_dump(tree.files, sort_keys=False), sep="\n")
    stock = stock_outcome_of(tree, series, provider)
    ours = outcome_of(tree, series, provider, **MODES[mode])

    ordered = mode != "graph"
    found = differences(ours, stock, ordered=ordered)
    if choice := another_choice(ours, stock):
        # Once stock Salt is asked for that alternative, only the asking may show.
        name, alternative = choice
        told = stock_outcome_of(asking_for(alternative, name, tree), series, provider)
        found = differences(ours, told, ordered=ordered)
        for key in (f"name of {name}", f"comment of {name}", f"{alternative} is automatic"):
            found.pop(key, None)
    assert not found, in_words(found)
    if not faulty:
        assert ours.transactions <= stock.transactions - has_plain_neighbours(tree, stock)
    tally = "another alternative" if choice else verdict(tree, ours, stock)
    record_property("tally", (f"random trees on {provider}, Salt {series}", {tally: 1}))
