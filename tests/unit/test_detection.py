import pytest

from pkgbatch import StartError
from pkgbatch.providers import managers


@pytest.mark.parametrize(
    ("os_release", "commands", "expected"),
    [
        ("ID=debian", {"dnf": "dnf-3"}, "apt"),
        ('ID=linuxmint\nID_LIKE="ubuntu debian"', {}, "apt"),
        ('ID="almalinux"\nID_LIKE="rhel centos fedora"', {"dnf": "dnf-3", "yum": "dnf-3"}, "dnf"),
        ("ID=fedora", {"dnf": "dnf5"}, "dnf5"),
        ('ID="amzn"', {"yum": "3.4.3"}, "yum"),
        ('ID="centos"', {"yum": "4.7.0"}, "dnf"),
    ],
)
def test_the_distribution_decides(write, tmp_path, monkeypatch, os_release, commands, expected):
    for command, what in commands.items():
        (tmp_path / write(what, f"#!/bin/sh\necho {what}\n")).chmod(0o755)
        (tmp_path / command).symlink_to(what)
    monkeypatch.setattr(managers, "SYSTEM_PATH", str(tmp_path))
    assert managers.host_manager(write("os-release", os_release)).name == expected


def test_an_unknown_distribution_cannot_start(write):
    with pytest.raises(StartError, match="alpine"):
        managers.host_manager(write("os-release", "ID=alpine"))
