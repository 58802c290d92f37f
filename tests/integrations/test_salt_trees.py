"""Random state trees, under the extension and under stock Salt."""

from copy import deepcopy

import pytest

from tests.support.sls import comparable
from tests.support.trees import random_tree


def in_the_order_of(results, files):
    """`graph` must give what stock Salt gives when it is told to use the same order."""
    files, ids = deepcopy(files), list(results)
    for states in files.values():
        for name, state in states.items():
            next(iter(state.values())).append({"order": ids.index(name) + 1})
    return files


def without_a_passing_recommendation(results):
    """The difference in docs/salt.md: stock Salt installs it, and removes it for its rival."""
    results = deepcopy(results)
    changes = [result["changes"] for result in results.values()]
    came = [c for c in changes if "likes-rival-a" in c and c.get("rival-a", {}).get("new")]
    went = [c for c in changes if "rival-b" in c and c.get("rival-a", {}).get("old")]
    for change in came + went if came and went else ():
        del change["rival-a"]
    return results


@pytest.mark.parametrize("provider", ["apt", "dnf"])
def test_a_random_tree_ends_as_under_stock_salt(
    new_minion, series, provider, seed, record_property
):
    ours, stock = new_minion(series, provider), new_minion(series, provider)
    tree = random_tree(f"{series} {seed}", ours)
    print(tree)
    ours.configure(pkgbatch={"order": tree.order}, test=tree.test)
    stock.configure(pkgbatch=False, test=tree.test)
    for minion in (ours, stock):
        minion.try_to_have(tree.installed, tree.held)

    results, few = ours.highstate(tree.files)
    files = in_the_order_of(results, tree.files) if tree.order == "graph" else tree.files
    expected, many = stock.highstate(files)
    listed = comparable(results) != comparable(expected)
    if listed:
        assert comparable(results) == comparable(without_a_passing_recommendation(expected))
    assert ours.final_state() == stock.final_state()
    assert few <= many
    verdict = "a listed difference" if listed else "fewer transactions" if few < many else "as many"
    record_property("tally", (f"random trees on {provider}, Salt {series}", {verdict: 1}))
