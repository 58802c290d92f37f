"""A run is killed at a random moment. After the next, the host is as if it had never been.

Each seed is one kill: of pkgbatch alone if it is odd, and of every process if it is even. Half of
each kind come at any moment of the run, and half at any moment of its transaction.
"""

import json
import random
import re
import time
from contextlib import closing

import pytest

from containers.packages import Fixture
from containers.podman import PODMAN, call
from tests.support.host import Host, image_for
from tests.support.kills import Killed, until
from tests.support.plans import state

POLICY = "/usr/sbin/policy-rc.d"
COMMITTING = "[ -e /var/lib/pkgbatch-unfinished-* ]"
ASK = """
. /usr/share/debconf/confmodule
db_get shop/colour; echo "$RET" > /etc/shop.colour
db_get shop/word; echo "$RET" > /etc/shop.word
"""
TEMPLATES = "\n\n".join(
    f"Template: shop/{name}\nType: {kind}\nDescription: {name}"
    for name, kind in (("colour", "string"), ("word", "password"))
)


def witness(name):
    """It takes a while, and records what it ran under."""
    policy = f"[ ! -x {POLICY} ] || {POLICY} x start"
    return f'sleep 0.1; {policy}; echo "$? $1 $TOKEN" > /etc/{name}.seen'


def package(name, **more):
    scripts = {"post": witness(name)}
    return Fixture(name, repo="shop", files={f"/etc/{name}.conf": name}, scripts=scripts, **more)


SHOP = {"repo": "shop", "requires": "shop-lib"}
FIXTURES = [
    package("shop-lib"),
    package("shop-tool"),
    Fixture(
        "shop",
        only="apt",
        scripts={"post": ASK + witness("shop")},
        control={"templates": TEMPLATES},
        **SHOP,
    ),
    Fixture(
        "shop",
        only="rpm",
        scripts={"post": witness("shop"), "posttrans": witness("shop-end")},
        **SHOP,
    ),
]
QUIET = {"env": {"TOKEN": "s3cret-token"}, "start_services": False, "require": ["vendor"]}


def plan(root):
    source = {
        "apt": {"uris": f"{root}/apt/shop", "suites": "./", "priority": 600},
        "rpm": {"baseurl": f"{root}/rpm/shop"},
        "key": "/own/key.asc",
    }
    return [
        {"id": "vendor", "repository": source},
        state("shop", debconf={"shop/colour": "green", "shop/word": "s3cret-word"}, **QUIET),
        state("shop-tool", **QUIET),
    ]


LOGS_AND_HISTORY = re.compile(r"/var/log/|/tmp/mirror\.log|/var/lib/pkgbatch/history|.*_history\.")
# Any two installations differ in the times and salts that these hold, so a listing stands for each.
LISTINGS = {
    r".*/rpmdb\.sqlite.*": "rpm -qa | sort; rpm -Va",
    r"/var/cache/debconf/\w+\.dat": r"sed -E 's/\w{32}:\w{64}//' /var/cache/debconf/*.dat",
}
# What the native tools leave after a kill of their own. It is counted, and fails no test.
NATIVE = {
    "dpkg's or debconf's backup": r"/var/lib/dpkg/status-old|/var/cache/debconf/\w+\.dat-old",
    "dpkg's folder for unpacking": r"/var/lib/dpkg/tmp\.ci(/.*)?",
    "apt's binary cache, or a draft of it": r"/var/cache/apt/(src)?pkgcache\.bin.*",
    "apt's draft of its marks": r"/var/lib/apt/extended_states\.\w{6}",
    "dnf5's folders for reading a key": r"/tmp/(key|libdnf5|tmpdir)\.\w{6}(/.*)?",
    "dnf5's half-fetched metadata": r"/var/cache/libdnf5/[^/]+/tmpdir\.\w{6}(/.*)?",
    "dnf5's empty lock file": r"/run/dnf/rpmtransaction\.lock",
    "dnf5's downloads": r"/var/cache/libdnf5/(temporary_files\.toml|[^/]+/packages/.*\.rpm)",
    "dnf5's record of origins, not updated": r".*/libdnf5/(nevras|system)\.toml",
    "rpm's copy of a script": r"/var/tmp/rpm-tmp\.\w{6}",
    "rpm's half-written file": r".*;[0-9a-f]{8}",
}

DESCRIBE = """
import hashlib, os, stat

def describe(path):
    if not os.path.lexists(path):
        return None
    found = os.lstat(path)
    contents = os.readlink(path) if os.path.islink(path) else ""
    if stat.S_ISREG(found.st_mode):
        data = open(path, "rb").read()
        contents = data.decode("latin-1") if len(data) < 2000 else hashlib.sha256(data).hexdigest()
    return [stat.filemode(found.st_mode), found.st_uid, found.st_gid, contents]

result = {{path: describe(path) for path in {paths!r}}}
"""


def prepared(target):
    host = Host(image_for(target), target.provider, fixtures=FIXTURES)
    host.sh(f"printf '#!/bin/sh\\nexit 104\\n' > {POLICY}; chmod +x {POLICY}")
    return host, host.command(plan(host.serve(folder="/own")))


@pytest.fixture(scope="module")
def never_killed():
    """For each target, a host after one whole run, and the seconds of the run and a transaction."""
    twins = {}

    def twin(target):
        if target not in twins:
            host, command = prepared(target)
            started = time.monotonic()
            report = json.loads(host.sh(command))
            twins[target] = host, time.monotonic() - started, report["transactions"][0]["seconds"]
            expected = "101 configure" if host.apt else "104 1"
            assert host.sh("cat /etc/shop.seen") == f"{expected} s3cret-token\n"
        return twins[target]

    yield twin
    for host, *_ in twins.values():
        host.close()


def differences(host, twin):
    touched = (call(*PODMAN, "diff", each.name).splitlines() for each in (host, twin))
    paths = {line[2:] for lines in touched for line in lines}
    paths = sorted(path for path in paths if not LOGS_AND_HISTORY.match(path))
    found = []
    for each in (host, twin):
        files = each.evaluate(DESCRIBE.format(paths=paths))
        for pattern, listing in LISTINGS.items():
            matching = list(filter(re.compile(pattern).fullmatch, paths))
            listed = each.run(listing).out if matching else ""
            for path in matching:
                files[path] = files[path] and [*files[path][:3], listed]
        found.append(files)
    return {
        path: (found[0][path], found[1][path]) for path in paths if found[0][path] != found[1][path]
    }


@pytest.mark.only("apt", "dnf5")
def test_the_next_run_leaves_the_files_of_a_host_that_was_never_killed(
    target, seed, never_killed, record_property
):
    twin, run, transaction = never_killed(target)
    start, seconds = (until(COMMITTING), transaction) if seed % 4 < 2 else ("true", run)
    chance, everything = random.Random(seed), seed % 2 == 0
    while True:  # a run that was over before its kill does not count
        host, command = prepared(target)
        with closing(host):
            wait = f"{start}; sleep {chance.uniform(0, seconds):.3f}"
            killed = Killed(host, command, wait, everything=everything)
            if not killed.was_running:
                continue
            committing = host.run(COMMITTING).code == 0
            killed.wait_for_survivors()
            done = host.run(command)
            differing = differences(host, twin)
            break
    victim = "everything" if everything else "pkgbatch alone"
    moment = "in a transaction" if committing else "outside one"
    record_property("tally", (f"kills on {target}", {f"{victim} {moment}": 1}))
    left = {kind for kind, pattern in NATIVE.items() for p in differing if re.fullmatch(pattern, p)}
    record_property("tally", (f"left by the native tool on {target}", dict.fromkeys(left, 1)))
    ours = {
        p: d for p, d in differing.items() if not any(re.fullmatch(n, p) for n in NATIVE.values())
    }
    assert (done.code, ours) == (0, {}), (wait, done)
