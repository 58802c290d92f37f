import os
import tempfile
import zlib
from collections import Counter, defaultdict

import pytest
from hypothesis import settings

from tests.support.host import Host, Target, image_for

DEFAULT_TARGETS = ["bookworm=apt", "trixie=dnf", "sid=dnf5"]
TARGETS_OF_FOLDER = {
    "differential": [*DEFAULT_TARGETS, "sid=apt"],  # apt 3 has another solver
    "stream9": ["stream9=dnf", "stream9=dnf5"],
}

# It needs metadata that the project does not carry, so it runs only when it is named.
collect_ignore = ["stream9"]

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=300
)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption(
        "--target",
        action="append",
        metavar="SYSTEM=PROVIDER",
        help="a Debian suite, stream9, a recipe or any image, and its provider; repeatable",
    )
    parser.addoption(
        "--seeds", type=int, default=1, help="how many seeds each differential test tries"
    )
    parser.addoption("--long", action="store_true", help="also run the tests marked long")
    parser.addoption("--first-seed", type=int, default=0)


def pytest_configure(config):
    config.addinivalue_line("markers", "only(*providers): for notions that the other managers lack")
    config.addinivalue_line("markers", "long: left out of the default run, to keep that short")
    config.addinivalue_line("markers", "short: the few tests in tests/stream9 that CI runs")


def pytest_generate_tests(metafunc):
    if "target" in metafunc.fixturenames:
        given = chosen_targets(metafunc.config)
        usual = TARGETS_OF_FOLDER.get(metafunc.definition.path.parent.name, DEFAULT_TARGETS)
        targets = [Target(*text.rsplit("=", 1)) for text in given or usual]
        metafunc.parametrize("target", targets, ids=str)
    if "seed" in metafunc.fixturenames:
        first, count = map(metafunc.config.getoption, ("first_seed", "seeds"))
        metafunc.parametrize("seed", range(first, first + count))


def pytest_terminal_summary(terminalreporter):
    totals = defaultdict(Counter)
    for report in terminalreporter.stats.get("", ()):
        for name, value in report.user_properties if report.when == "teardown" else ():
            if name == "tally":
                totals[value[0]].update(value[1])
    for title, counts in sorted(totals.items()):
        verdicts = ", ".join(f"{verdict}: {count}" for verdict, count in counts.most_common())
        terminalreporter.line(f"{title}: {sum(counts.values())} cases; {verdicts}")


def chosen_targets(config):
    return config.getoption("target") or os.environ.get("PKGBATCH_TARGETS", "").split()


def is_the_other_dnf(item):
    """dnf 4 and dnf5 share most of a worker, so by default they share the conformance suite."""
    shared = item.path.parent.name == "native" and "target" in item.fixturenames
    only = item.get_closest_marker("only")
    if not shared or (only and not {"dnf", "dnf5"} <= set(only.args)):
        return False
    other = ("dnf", "dnf5")[zlib.crc32(item.originalname.encode()) % 2]
    return not chosen_targets(item.config) and item.callspec.params["target"].provider == other


@pytest.hookimpl(tryfirst=True)  # before -m selects
def pytest_collection_modifyitems(config, items):
    def applies(item):
        if item.get_closest_marker("long") and not config.getoption("long"):
            return False
        only = item.get_closest_marker("only")
        return not only or item.callspec.params["target"].provider in only.args

    for item in filter(is_the_other_dnf, items):
        item.add_marker("long")
    items[:] = filter(applies, items)


@pytest.fixture(autouse=True)
def _own_history(tmp_path_factory, monkeypatch):
    """Runs in this process must not be recorded on the machine that runs the tests."""
    # `mktemp` would list all the earlier folders each time, to number the new one.
    folder = tempfile.mkdtemp(prefix="history", dir=tmp_path_factory.getbasetemp())
    monkeypatch.setenv("PKGBATCH_HISTORY", folder)


@pytest.fixture
def new_host(target):
    hosts = []

    def start(**options):
        hosts.append(Host(image_for(target), target.provider, **options))
        return hosts[-1]

    yield start
    for host in hosts:
        host.close()


@pytest.fixture
def host(new_host):
    return new_host()
