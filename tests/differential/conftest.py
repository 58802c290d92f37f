from collections import Counter
from contextlib import closing

import pytest

from tests.support.twin import Twin


@pytest.fixture
def twin(target, seed):
    with closing(Twin(target, seed)) as container:
        yield container


@pytest.fixture
def tally(request, target, record_property):
    """Counts verdicts, for the summary at the end of the run."""
    counts = Counter()
    yield counts
    record_property("tally", (f"{request.node.originalname} on {target}", dict(counts)))
