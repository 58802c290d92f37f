"""lintian and rpmlint find no error in the packages for any machine."""

import re

import pytest

from containers import images
from tests.support import artefacts
from tools.release import pythons

pytestmark = pytest.mark.long

FILTERS = images.ROOT / "tools" / "release" / "rpmlint.toml"


def lint(command):
    """Returns what the command prints. Its exit code may only say that it found errors."""
    arguments = {"BASE": images.bootstrap("trixie"), "PACKAGES": "lintian rpm rpmlint"}
    image = images.from_containerfile("linters", "bare", arguments)
    options = ("--env=LC_ALL=C.UTF-8", f"--volume={FILTERS}:/rpmlint.toml:ro")
    script = f"{command} 2>&1 || echo exit $?"
    return artefacts.run(image, script, *options, dist=artefacts.build(pythons.MACHINES))


def test_lintian_finds_only_errors_that_are_overridden():
    printed = lint(
        "lintian --allow-root --fail-on error --show-overrides --tag-display-limit 0 /dist/*.deb"
    )
    assert re.findall(r"^(?:E:|exit ).*", printed, re.MULTILINE) == []
    assert printed.count("O: pkgbatch: bogus-mail-host ") == len(pythons.MACHINES)


def test_rpmlint_finds_only_errors_that_are_filtered():
    printed = lint("rpmlint --config /rpmlint.toml /dist/*.rpm")
    assert re.findall(r"^(?:.*: E:|exit ).*", printed, re.MULTILINE) == []
    assert f"{len(pythons.MACHINES)} packages and 0 specfiles checked; 0 errors" in printed
