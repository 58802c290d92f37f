"""A throwaway host with a real package manager. The native database and history are the judges."""

import json
import shlex
from functools import cache
from typing import NamedTuple

from containers import images
from containers.managers import manager_for
from containers.podman import Container
from containers.repositories import publish
from containers.stream9 import hosts as stand_ins
from tests.support.catalogue import FIXTURES, GROUPS
from tests.support.plans import state

REAL_NAMES = "/distribution.txt"
HOLDER = """
import fcntl, os, sys, time
path = sys.argv[1]
os.makedirs(os.path.dirname(path), exist_ok=True)
with open(path, "w") as lock:
    if path.endswith(".pid"):
        print(os.getpid(), end="", file=lock, flush=True)
    else:
        fcntl.lockf(lock, fcntl.LOCK_EX)
    print(os.getpid(), flush=True)
    time.sleep(120)
"""


class Target(NamedTuple):
    system: str
    provider: str

    def __str__(self):
        return f"{self.system}={self.provider}"


@cache
def mounts():
    return {"/fixtures": publish(FIXTURES, GROUPS)}


def with_fixtures(name, base, provider):
    manager = manager_for(provider)
    script = [
        f"({manager.list_names()}) > {REAL_NAMES}",
        manager.isolate(),
        manager.add_repository("main"),
        manager.add_repository("backports", automatic=False),
        "dpkg --add-architecture i386" if provider == "apt" else "mkdir -p /etc/yum.repos.d",
        manager.command("refresh"),
    ]
    if provider != "apt":
        protected = f"/etc/{'yum' if provider == 'yum' else 'dnf'}/protected.d"
        script += [
            f"mkdir -p {protected}; echo vital > {protected}/vital.conf",
            manager.command("install", "shell"),
        ]
    return images.derive(name, base, "\n".join(script), mounts=mounts())


def install_command(provider, packages):
    """A version follows `=`."""
    specs = (package if provider == "apt" else package.replace("=", "-") for package in packages)
    return manager_for(provider).command("install", *specs)


@cache
def image_for(target, *installed):
    system = target.system if target.system.isalnum() else images.digest(target.system)
    name = f"{system}-{target.provider}"
    known = target in stand_ins.BASES
    base = stand_ins.populated(*target) if known else images.system(target.system)
    image = with_fixtures(name, base, target.provider)
    if installed:
        name, script = f"{name}-used", install_command(target.provider, installed)
        image = images.derive(name, image, script, mounts=mounts())
    return images.with_pkgbatch(name, image)


class Outcome:
    """What a run reported, beside what the native tools saw."""

    def __init__(self, done, difference, transactions):
        assert "Traceback" not in done.err, done.err
        assert done.out, done.err
        self.code, self.err, self.report = done.code, done.err, json.loads(done.out)
        self.difference, self.transactions = difference, transactions
        self.states = {state["id"]: state for state in self.report["states"]}
        self.statuses = {name: state["status"] for name, state in self.states.items()}

    def __repr__(self):
        return json.dumps(self.report, indent=1)

    def comment(self, state):
        return self.states[state]["comment"]

    def reason(self, state):
        return self.states[state]["reason"]

    def changes(self, state, kind="changes"):
        return {
            name: (change["old"], change["new"])
            for name, change in self.states[state][kind].items()
        }

    def dependencies(self, state):
        return self.changes(state, "dependencies")

    def credited(self):
        packaged = [name for name, state in self.states.items() if state["kind"] == "packages"]
        pairs = [
            pair
            for name in packaged
            for kind in (self.changes, self.dependencies)
            for pair in kind(name).items()
        ]
        return sorted(pairs)

    def essentials(self):
        keys = ("id", "status", "reason", "changes", "dependencies", "holds", "transaction")
        return [{key: state.get(key) for key in keys} for state in self.report["states"]]


class Host(Container):
    def __init__(self, image, provider, fixtures=(), volumes=None, **options):
        """A test's own `fixtures` are published under /own, with the same keys."""
        own = {"/own": publish(fixtures)} if fixtures else {}
        super().__init__(image, mounts={**mounts(), **own, **(volumes or {})}, **options)
        self.provider = provider
        self.manager = manager_for(provider)
        self.apt = provider == "apt"
        if fixtures and (taken := self.real_names(fixture.name for fixture in fixtures)):
            self.close()
            raise ValueError(f"a fixture has the name of a real package: {', '.join(taken)}")

    def real_names(self, names):
        """Those that the host's own distribution has, installed or not."""
        done = self.run(f"grep -Fx -f - {REAL_NAMES}", stdin="\n".join(names))
        assert done.code < 2, done
        return sorted(set(done.out.split()))

    def set_option(self, line, repo=None):
        """Sets an option of dnf or yum, in the place of the distribution's own value."""
        main = "/etc/yum.conf" if self.provider == "yum" else "/etc/dnf/dnf.conf"
        path = f"/etc/yum.repos.d/{repo}.repo" if repo else main
        self.sh(f"sed -i '/^{line.split('=')[0]}=/d' {path}; echo '{line}' >> {path}")

    def native(self, verb, *arguments):
        return self.sh(self.manager.command(verb, *arguments))

    def subscribe(self, *repos, root="file:///own"):
        self.sh("\n".join(self.manager.add_repository(repo, root) for repo in repos))
        self.native("refresh")
        return self

    def have(self, *packages):
        self.sh(install_command(self.provider, packages))

    def installed(self):
        return self.manager.installed(self)

    def held(self):
        return self.manager.held(self)

    def lacks_holds(self):
        """Where the plugin is not packaged, the right result is a failure that says so."""
        if self.provider in ("apt", "dnf5") or self.exists("/etc/*/plugin*/versionlock.conf"):
            return False
        outcome = self.apply([state("alpha", hold=True), state("bravo")])
        assert outcome.statuses == {"alpha": "failed", "bravo": "changed"}
        assert "versionlock" in outcome.comment("alpha")
        return True

    def history(self):
        return self.manager.transactions(self)

    def exists(self, path):
        return self.run(f"test -e {path}").code == 0

    def file(self, name, version="1.0-1", repo="files"):
        if self.apt:
            return f"/fixtures/apt/{repo}/{name}_{version}_all.deb"
        return f"/fixtures/rpm/{repo}/{name}-{version}.noarch.rpm"

    def present(self, name):
        """A shell test."""
        return f"ls /usr/share/fixtures/{name}-[0-9]* >/dev/null 2>&1"

    def hold_lock(self, path):
        """Returns the holder's pid."""
        self.write("/tmp/holder.py", HOLDER)
        self.sh(f"rm -f /tmp/pid; /opt/pkgbatch/bin/python /tmp/holder.py {path} > /tmp/pid &")
        self.wait_until("[ -s /tmp/pid ]")
        return int(self.sh("cat /tmp/pid"))

    def serve(self, *options, folder="/fixtures"):
        command = f"/opt/pkgbatch/bin/python /harness/mirror.py {folder} {' '.join(options)}"
        return f"http://127.0.0.1:{int(self.sh(f'{command} 2>>/tmp/mirror.log'))}"

    def requests(self, pattern):
        return int(self.run(f"grep -c -E {shlex.quote(pattern)} /tmp/mirror.log").out)

    def refreshes(self, repo="main"):
        return self.requests(f"GET .*/{repo}/.*(InRelease|repomd.xml) ")

    def command(self, states, *flags, plan="/tmp/plan.json"):
        self.write(plan, json.dumps(states if isinstance(states, dict) else {"states": states}))
        return shlex.join(
            ["pkgbatch", "install", "--json", "--provider", self.provider, "--plan", plan, *flags]
        )

    def observe(self, action):
        before, history = self.installed(), self.history()
        done = action()
        after = self.installed()
        pairs = {name: (before.get(name, ""), after.get(name, "")) for name in {*before, *after}}
        difference = {name: pair for name, pair in pairs.items() if pair[0] != pair[1]}
        return Outcome(done, difference, self.history() - history)

    def apply(self, states, *flags, prefix="", balanced=True):
        """Unless told otherwise, checks that the credited changes are the database's difference."""
        outcome = self.observe(lambda: self.run(f"{prefix} {self.command(states, *flags)}"))
        for result in outcome.report["states"]:
            assert (result["reason"] is not None) == (result["status"] == "failed"), outcome
        assert outcome.code == (0 if outcome.report["ok"] else 1), outcome
        if "--dry-run" in flags:
            assert (outcome.difference, outcome.transactions) == ({}, 0)
        elif balanced:
            assert outcome.credited() == sorted(outcome.difference.items()), outcome
        return outcome

    def converge(self, states, *flags, transactions=1, prefix="", balanced=True):
        """A run that succeeds, as the dry run predicted, and leaves nothing for a second."""
        held = self.held()
        rehearsal = self.apply(states, *flags, "--dry-run", prefix=prefix)
        assert self.held() == held
        outcome = self.apply(states, *flags, prefix=prefix, balanced=balanced)
        assert outcome.report["ok"], outcome
        assert outcome.transactions == len(outcome.report["transactions"]) == transactions, outcome
        for predicted, actual, result in zip(
            rehearsal.essentials(), outcome.essentials(), rehearsal.states.values()
        ):
            if result["uncertain"] and predicted["transaction"] is None:
                assert predicted["status"] == actual["status"], rehearsal
            else:
                assert predicted == actual, rehearsal
        again = self.apply(states, *flags, prefix=prefix)
        assert set(again.statuses.values()) <= {"unchanged", "skipped"}, again
        assert (again.transactions, again.report["transactions"]) == (0, [])
        return outcome

    def pkgbatch(self, command, *words):
        provider = [] if command == "history" else ["--provider", self.provider]
        done = self.run(shlex.join(["pkgbatch", command, *provider, *words]))
        assert "Traceback" not in done.err, done.err
        return done

    def undo(self, *words):
        return self.observe(lambda: self.pkgbatch("undo", "--json", *words))

    def automatic(self):
        return self.manager.automatic(self) & self.installed().keys()

    def snapshot(self):
        return self.installed(), self.held(), self.automatic()

    def refuse(self, states, *flags):
        """An invalid plan: exit 2, nothing on standard output, nothing changed."""
        before = self.installed()
        done = self.run(self.command(states, *flags))
        assert (done.code, done.out, self.installed()) == (2, "", before), done
        assert "Traceback" not in done.err
        return done.err
