from contextlib import ExitStack, closing

import pytest

from tests.support.stand_in import StandIn


@pytest.fixture
def new_host(target):
    """In this folder, `host` and `new_host(...)` are fresh stand-ins for CentOS Stream 9."""
    with ExitStack() as stack:
        yield lambda **options: stack.enter_context(closing(StandIn(target, **options)))
