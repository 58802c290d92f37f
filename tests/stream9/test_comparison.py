"""On real metadata, pkgbatch answers everyday requests as dnf does."""

from contextlib import ExitStack, closing
from functools import cache

import pytest

from containers.stream9.hosts import DNF_CONF
from tests.support.comparison import Bench
from tests.support.everyday_requests import REQUESTS

CASES = [
    pytest.param(request, id=f"{kind}: {request}", marks=[pytest.mark.short] * request.short)
    for kind, requests in REQUESTS.items()
    for request in requests
]


@pytest.fixture(scope="module")
def bench_for():
    with ExitStack() as stack:
        yield cache(lambda target: stack.enter_context(closing(Bench(target))))


def differences(ours, theirs):
    """Returns a line for each way in which pkgbatch's answer is not dnf's."""
    lines = [f"ok: {ours['ok']}, dnf {theirs['ok']}"] * (ours["ok"] != theirs["ok"])
    for part in sorted(ours.keys() & {"changes", "records"}):
        for name in sorted(ours[part].keys() | theirs[part].keys()):
            if ours[part].get(name) != theirs[part].get(name):
                lines.append(f"{name}: {ours[part].get(name)}, dnf {theirs[part].get(name)}")
    return lines


@pytest.mark.parametrize("conf", DNF_CONF)
@pytest.mark.parametrize("case", CASES)
def test_dnf_agrees(bench_for, target, conf, case, record_property):
    bench = bench_for(target)
    theirs = bench.ask_dnf(case, conf)
    title = f"requests on {target} with {conf}'s dnf.conf"
    for dry_run in [True, False] if case.real else [True]:
        ours = bench.ask_pkgbatch(case, conf, dry_run=dry_run)
        if lines := differences(ours, theirs):
            record_property("tally", (title, {"different": 1}))
            heading = f"{len(lines)} differences in the {'dry' if dry_run else 'real'} run"
            pytest.fail("\n".join([heading, *lines[:20], *ours["log"], theirs["log"]]), False)
    record_property("tally", (title, {"same" if theirs["ok"] else "both refuse": 1}))
