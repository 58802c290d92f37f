"""A mark leaves dnf5's file of reasons as dnf5 itself would have written it."""

import pytest

from pkgbatch.workers.rpm.dnf5 import reasons
from pkgbatch.workers.rpm.nevra import Rpm


def as_dnf5_writes(entries):
    lines = (f'"{name}.noarch" = {{reason = "{entries[name]}"}}\n' for name in sorted(entries))
    return f'version = "1.0"\n\n[packages]\n{"".join(lines)}\n'


@pytest.mark.parametrize("before", [{}, {"bravo": "User", "golf": "User"}])
@pytest.mark.parametrize("names", [["bravo"], ["alpha"], ["hotel"], ["hotel", "echo", "charlie"]])
def test_entries_stay_sorted_and_the_file_keeps_its_ending(tmp_path, before, names):
    path = tmp_path / "packages.toml"
    path.write_text(as_dnf5_writes(before))
    packages = [Rpm(name, "noarch", "1.0-1", True, "", None) for name in names]
    assert reasons.amend(str(tmp_path), packages, False) == []
    assert path.read_text() == as_dnf5_writes({**before, **dict.fromkeys(names, "Dependency")})
