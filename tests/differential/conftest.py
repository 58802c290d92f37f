from collections import Counter
from contextlib import closing, contextmanager

import pytest

from tests.support.judge import Unexplained
from tests.support.twin import Twin


class Tally(Counter):
    """Counts verdicts, and keeps the differences until the test has tried all its cases."""

    def __init__(self):
        super().__init__()
        self._differences = []

    @contextmanager
    def case(self):
        try:
            yield
        except Unexplained as difference:
            self["unexplained"] += 1
            self._differences.append(str(difference))

    def require_no_differences(self):
        if self._differences:
            pytest.fail("\n\n".join(self._differences), pytrace=False)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """apt 3 is here for its solver, which the comparisons with the native command try."""
    for item in items:
        if item.path.name in ("test_batching.py", "test_dry_run.py") and "[sid=apt" in item.name:
            item.add_marker("long")


@pytest.fixture
def twin(target, seed):
    with closing(Twin(target, seed)) as container:
        yield container


@pytest.fixture
def tally(request, target, record_property):
    """The summary at the end of the run adds up the tallies of all seeds."""
    counts = Tally()
    yield counts
    record_property("tally", (f"{request.node.originalname} on {target}", dict(counts)))
