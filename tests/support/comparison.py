"""Puts one request to dnf and to pkgbatch, each time on the same stand-in."""

import configparser
import json
from pathlib import Path

from containers import images
from containers.stream9 import hosts
from tests.support.stand_in import VENDORS, StandIn

# All that a request can change. The packages have no files.
_STATE = "/etc/dnf /etc/yum.repos.d /var/lib/rpm /var/lib/dnf /var/lib/pkgbatch /usr/lib/sysimage"
_APPLY = """
import pkgbatch
report = pkgbatch.apply(pkgbatch.Plan(states={states!r}), provider={provider!r}, dry_run={dry_run})
result = report.model_dump(mode="json")
"""


class Bench(StandIn):
    """One container serves many requests, and goes back to a saved state before each."""

    def __init__(self, target):
        super().__init__(target)
        self._image = hosts.server(*target)
        self._saved = {}
        self._save("fresh")

    def ask_dnf(self, request, conf):
        """Returns what dnf really does. It is asked only once for each image."""

        commands = request.commands_for(self.provider)

        def ask(folder):
            before = self._prepare(request, conf)
            done = self.run(" && ".join(map(self._dnf, commands)), timeout=600)
            answer = {"ok": done.code == 0, "changes": self._changes_since(before)}
            answer["records"] = self._records() if request.real else None
            answer["log"] = done.out[-500:] + done.err[-1500:]
            (folder / "answer.json").write_text(json.dumps(answer))

        question = _start(request, conf), commands, request.real
        key = images.digest(self._image, VENDORS, question, Path(__file__).read_text())
        folder = images.cached_folder(f"answers/{key}", ask)
        return json.loads((folder / "answer.json").read_text())

    def ask_pkgbatch(self, request, conf, *, dry_run):
        """A dry run has only its report to show. A real run is judged by the host."""
        before = self._prepare(request, conf)
        states = list(request.states)
        report = self.evaluate(
            _APPLY.format(states=states, provider=self.provider, dry_run=dry_run)
        )
        answer = {"ok": report["ok"], "log": [state["comment"] for state in report["states"]]}
        if not dry_run:
            return {**answer, "changes": self._changes_since(before), "records": self._records()}
        changes = {}
        for state in (state for state in report["states"] if state["kind"] == "packages"):
            for name, change in (state["changes"] | state["dependencies"]).items():
                changes[name] = [change["old"], change["new"]]
        return {**answer, "changes": _in_order(changes)}

    def _dnf(self, command):
        return f"{self.provider} -y {command}"

    def _prepare(self, request, conf):
        """Brings the host to where the request starts, and returns its packages."""
        name = images.digest(_start(request, conf))
        self._restore(name if name in self._saved else "fresh")
        if name not in self._saved:
            self.configure(conf, request.default_streams)
            if request.vendor:
                self.add_vendor(*request.vendor)
            self.sh("\n".join(map(self._dnf, request.given)))
            self._save(name)
        return self._saved[name]

    def _save(self, name):
        self.sh(f"mkdir -p {_STATE}; tar -Pcf /var/tmp/{name}.tar {_STATE}")
        self._saved[name] = self.installed()

    def _restore(self, name):
        self.sh(f"rm -rf {_STATE}; tar -Pxf /var/tmp/{name}.tar")

    def _changes_since(self, before):
        after = self.installed()
        names = {name for name, _ in before.items() ^ after.items()}
        return _in_order({name: [before.get(name, ""), after.get(name, "")] for name in names})

    def _records(self):
        """Returns why each package is there, which groups are, and the state of each module."""
        reasons = self.sh(self._dnf(r"repoquery --installed --qf '%{name}.%{arch} %{reason}\n'"))
        records = dict(line.split(" ", 1) for line in reasons.splitlines() if line)
        return records | {f"@{name}": "installed" for name in self.groups()} | self._modules()

    def _modules(self):
        files = configparser.ConfigParser()
        files.read_string(self.run("cat /etc/dnf/modules.d/*.module").out)
        # A module that was reset has a file that says nothing.
        return {
            f"module {name}": "{state} {stream} {profiles}".format_map(files[name])
            for name in files.sections()
            if files[name]["state"]
        }


def _start(request, conf):
    return hosts.DNF_CONF[conf], request.default_streams, request.vendor, request.given


def _in_order(changes):
    """Sorts the versions of a package that is installed several times, such as the kernel."""
    return {
        name: [",".join(sorted(versions.split(","))) for versions in pair]
        for name, pair in changes.items()
    }
