"""The running kernel is known by its files, and only a state that names it can remove it."""

import os

import pytest

from containers.packages import Fixture
from tests.support.plans import gone, state

RUNNING = os.uname().release  # A container shares it.


def kernel(name, release, **relations):
    return Fixture(name, repo="own", files={f"/boot/vmlinuz-{release}": ""}, **relations)


FIXTURES = [
    kernel("core-now", RUNNING, requires="boot-tools"),
    kernel("core-before", "1.0-old"),
    Fixture("core-drivers", repo="own", files={f"/usr/lib/modules/{RUNNING}/kernel": ""}),
    Fixture("boot-tools", repo="own"),
]


@pytest.fixture
def booted(new_host):
    host = new_host(fixtures=FIXTURES).subscribe("own")
    host.have("core-now", "core-before", "core-drivers")
    return host


def test_a_pattern_spares_the_running_kernel_and_says_so(booted):
    states = [state("old", "core-*", ensure="purged")]
    assert booted.converge(states).difference == {"core-before": gone()}
    comment = booted.apply(states).comment("old")
    assert all(word in comment for word in ("core-now", "core-drivers", "running kernel"))
    outcome = booted.apply([state("boot-tools", ensure="removed", allow_remove=True)])
    reason = "error" if booted.provider == "yum" else "would_remove"  # There, rpm refuses.
    assert (outcome.reason("boot-tools"), outcome.difference) == (reason, {})
