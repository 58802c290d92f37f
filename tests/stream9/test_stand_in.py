"""The stand-in is what the other tests take it for, by the native command's own account."""

import pytest


def test_it_is_a_consistent_server_with_updates_waiting(host):
    installed = host.installed()
    assert len(installed) > 200
    assert installed["glibc"].startswith("2.34-")
    assert "glibc" in host.automatic()
    host.sh("rpm --verify --all --nofiles")
    host.native("upgrade")
    assert len(host.installed().items() - installed.items()) > 150


def test_a_removal_leaves_the_files_of_the_real_system(host):
    host.sh("rpm --query --file /usr/bin/tar")
    host.native("remove", "tar")
    host.sh("tar --version")


@pytest.mark.parametrize(
    ("default_streams", "settings", "version"),
    [(False, [], "2:1.26"), (True, [], "1:1.22"), (True, ["module_hotfixes=1"], "2:1.26")],
)
def test_a_default_stream_hides_a_vendor(new_host, default_streams, settings, version):
    host = new_host(default_streams=default_streams).add_vendor("nginx", *settings)
    host.have("nginx")
    assert host.installed()["nginx"].startswith(version)


def test_dnf_shows_its_streams_and_groups(new_host):
    host = new_host(default_streams=True)
    assert (host.streams(), host.groups()) == ({}, set())
    host.native("module", "enable nodejs:18 ruby:3.3")
    host.native("module", "disable php")
    host.native("install", "@custom-environment")
    assert host.streams() == {"nodejs": "18", "ruby": "3.3", "php": "disabled"}
    assert {"custom-environment", "core"} <= host.groups()
