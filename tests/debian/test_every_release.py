"""docs/examples/every-release.yaml on real Debian. tests/stream9 runs it on the stand-in."""

from contextlib import closing

import pytest
import yaml

from containers import images
from tests.support.host import Host

PLAN = yaml.safe_load((images.ROOT / "docs/examples/every-release.yaml").read_text())


@pytest.mark.parametrize(
    ("suite", "client"), [("bookworm", "15"), pytest.param("trixie", "17", marks=pytest.mark.long)]
)
def test_it_converges(suite, client):
    image = images.with_pkgbatch(suite, images.system(suite))
    with closing(Host(image, "apt", network="host")) as host:
        outcome = host.converge(PLAN)
        ran = [name for name, status in outcome.statuses.items() if status != "skipped"]
        assert ran == ["tools", "backports", f"client-{client}", "node"]
        assert f"{suite}-backports" in host.sh("apt-cache policy")
        assert f"(PostgreSQL) {client}." in host.sh("psql --version; dig -v; node --version")
