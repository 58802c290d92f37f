import pytest

from tests.support.minion import Minion


@pytest.fixture(params=[pytest.param(3006, marks=pytest.mark.long), 3008])
def series(request):
    return request.param


@pytest.fixture
def new_minion():
    minions = []

    def start(*arguments, **options):
        minions.append(Minion(*arguments, **options))
        return minions[-1]

    yield start
    for minion in reversed(minions):
        minion.close()


@pytest.fixture
def minion(new_minion, series):
    return new_minion(series)
