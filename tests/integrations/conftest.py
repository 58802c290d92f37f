import json
from functools import cache

import pytest
import yaml

from containers import images
from tests.support.host import Host, with_fixtures


@cache
def engines_image(provider):
    name = f"engines-{provider}"
    return images.with_pkgbatch(name, with_fixtures(name, images.engines(), provider))


class Minion(Host):
    """Masterless, in a container without a network."""

    def __init__(self, series, provider="apt", **options):
        super().__init__(engines_image(provider), provider, **options)
        self.bin = f"/opt/salt{series}/bin"
        self.configure()

    def configure(self, **settings):
        grains = (
            {}
            if self.apt
            else {"os": "Fedora", "os_family": "RedHat", "osrelease": "40", "osmajorrelease": 40}
        )
        defaults = {
            "id": "minion",
            "master": "127.0.0.1",
            "enable_fqdns_grains": False,
            "grains": grains,
            "pkgbatch": True,
        }
        self.write("/etc/salt/minion", json.dumps({**defaults, **settings}))

    def tree(self, files):
        for name, states in files.items():
            self.write(f"/srv/salt/{name}.sls", yaml.safe_dump(states, sort_keys=False))
        self.write("/srv/salt/top.sls", json.dumps({"base": {"*": list(files)}}))

    def call(self, *arguments):
        done = self.run(f"{self.bin}/salt-call --local --out=json {' '.join(arguments)}")
        assert "Traceback" not in done.out + done.err, done
        return json.loads(done.out)["local"]

    def highstate(self, files, *arguments):
        """The results by id, and the number of native transactions."""
        self.tree(files)
        before = self.history()
        returned = self.call(*arguments or ["state.apply"])
        assert isinstance(returned, dict), returned
        by_id = {
            tag.split("_|-")[2 if "names" in tag else 1]: result for tag, result in returned.items()
        }
        return by_id, self.history() - before


@pytest.fixture(params=[3006, 3008])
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
