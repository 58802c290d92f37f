"""A Salt minion in a container without a network, and all that a run of it leaves behind."""

import json
import re
import shlex
from functools import cache

import yaml

from containers import images
from containers.packages import Fixture
from containers.repositories import publish
from tests.support.host import Host, install_command, mounts, with_fixtures

PID_FILE = "/run/salt-call.pid"
# The real plugin is there, but from dpkg, and Salt looks for this very name in rpm's database.
_PLUGIN = Fixture("python3-dnf-plugin-versionlock", only="rpm")
# Salt chooses its `pkg` module by these.
_FEDORA = {
    "os": "Fedora",
    "os_family": "RedHat",
    "osarch": "x86_64",
    "osrelease": "40",
    "osmajorrelease": 40,
}


def engines_for(provider):
    return images.engines_beside_dnf5() if provider == "dnf5" else images.engines()


@cache
def engines_image(provider, base, extension):
    name = f"engines-{provider}" + ("-derived" if base else "")
    image = with_fixtures(name, base or engines_for(provider), provider)
    if provider == "apt":
        # apt trusts its cache if dpkg's status keeps its size and second, as over a hold and a
        # release. Stock Salt then fails by chance.
        script = """echo 'Dir::Cache::pkgcache "";' > /etc/apt/apt.conf.d/uncached"""
        image = images.derive(f"{name}-salt", image, script, mounts=mounts())
    else:
        script = "rpm --install /entry/rpm/main/*.rpm"
        image = images.derive(f"{name}-salt", image, script, mounts={"/entry": publish([_PLUGIN])})
    return images.with_pkgbatch(name, image) if extension else image


class Minion(Host):
    """Masterless, unless a master listens on its loopback."""

    def __init__(self, series, provider="apt", base=None, fixtures=(), extension=True, **options):
        """After `subscribe("own")` it can install those of `fixtures` whose `repo` is "own"."""
        super().__init__(engines_image(provider, base, extension), provider, fixtures, **options)
        self.bin = f"/opt/salt{series}/bin"
        self.configure()

    def configure(self, **settings):
        defaults = {
            "id": "minion",
            "master": "127.0.0.1",
            "enable_fqdns_grains": False,
            "grains": {} if self.apt else _FEDORA,
            "pkgbatch": True,
        }
        self.write("/etc/salt/minion", json.dumps({**defaults, **settings}))

    def try_to_have(self, packages, held=()):
        commands = [install_command(self.provider, [package]) for package in packages]
        self.run("\n".join([*commands, *(self.manager.command("hold", name) for name in held)]))

    def tree(self, files):
        for name, states in files.items():
            self.write(f"/srv/salt/{name}.sls", yaml.safe_dump(states, sort_keys=False))
        self.write("/srv/salt/top.sls", json.dumps({"base": {"*": list(files)}}))

    def salt_call(self, *arguments):
        # Some of Salt's comments list the members of a set.
        command = f"env PYTHONHASHSEED=0 {self.bin}/salt-call --local --out=json"
        done = self.run(f"echo $$ > {PID_FILE}; exec {command} {shlex.join(arguments)}")
        assert not re.search(r'File ".*/pkgbatch/', done.out + done.err), done
        return done

    def call(self, *arguments):
        return json.loads(self.salt_call(*arguments).out)["local"]

    def highstate(self, files, *arguments):
        """The results in the order of the run, and the number of native transactions."""
        self.tree(files)
        before = self.history()
        returned = self.call(*arguments or ["state.apply"])
        assert isinstance(returned, dict), returned
        ordered = sorted(returned.items(), key=lambda item: item[1]["__run_num__"])
        by_id = {tag.split("_|-")[2 if "names" in tag else 1]: result for tag, result in ordered}
        return by_id, self.history() - before

    def final_state(self):
        """What runs under stock Salt and under the extension must agree on."""
        installed = self.installed()
        return {
            "installed": installed,
            "automatic": self.manager.automatic(self) & installed.keys(),
            "held": self.held(),
            "files": self.run("tail /etc/configured.conf /tmp/started-with").out,
        }
