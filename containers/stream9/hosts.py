"""Turns an image with dnf into a small server of 2022, with three years of updates waiting."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from pathlib import Path

from containers import images
from containers.stream9.repositories import published

# The image under each stand-in, by system and provider. Debian 13's dnf crashes on any group.
BASES: dict[tuple[str, str], Callable[[], str]] = {
    ("stream9", "dnf"): lambda: images.system("bookworm"),
    ("stream9", "dnf5"): lambda: images.system("sid"),
}

# RHEL ships dnf's own dnf-strict.conf. Fedora's settings differ from that in two.
_EVERYWHERE = "gpgcheck=1\ninstallonly_limit=3\nclean_requirements_on_remove=True\n"
DNF_CONF = {
    "rhel": f"[main]\n{_EVERYWHERE}best=True\nskip_if_unavailable=False\n",
    "fedora": f"[main]\n{_EVERYWHERE}best=False\nskip_if_unavailable=True\n",
}

WHOLE_SERVER = (
    *("httpd", "postgresql-server", "redis", "mariadb-server", "php-fpm", "haproxy", "postfix"),
    *("java-17-openjdk-headless", "git", "gcc", "rpm-build", "podman", "cockpit", "samba", "bind"),
    *("libvirt", "qemu-kvm", "ruby", "tomcat", "dovecot", "squid"),
)
"""With their dependencies, these are over 400 packages."""

_OS_RELEASE = """\
NAME="CentOS Stream"
ID=centos
ID_LIKE="rhel fedora"
VERSION_ID=9
PLATFORM_ID=platform:el9
PRETTY_NAME="A stand-in for CentOS Stream 9"
"""
_PROTECTED = "dnf\nsetup\nsudo\nsystemd\nsystemd-udev\nyum\n"
_SERVER = """
    NetworkManager audit centos-stream-release chrony coreutils cronie curl dnf firewalld
    glibc-minimal-langpack hostname iproute iputils kernel less libcurl openssh-clients
    openssh-server passwd rootfiles selinux-policy-targeted sudo tar vim-minimal yum
"""
# The packages own paths such as /usr/bin/bash, which rpm would take from Debian when they go.
_HANDS_OFF = "/etc/rpm/macros.hands-off"
_ROOTS = "afs bin boot dev etc home lib lib64 media mnt opt proc root run sbin srv sys tmp usr var"


def mounts() -> dict[str, Path]:
    return {"/stream9": published()}


def repo_file(*, default_streams: bool = False) -> str:
    """Returns the text of /etc/yum.repos.d/centos.repo."""
    names = ("baseos-2022", "baseos", "appstream-el8" if default_streams else "appstream")
    return "\n".join(
        f"[{name}]\nname={name}\nbaseurl=file:///stream9/{name}\ngpgcheck=0\n" for name in names
    )


@cache
def server(system: str, provider: str) -> str:
    """Returns the stand-in, with RHEL's dnf.conf and a warm cache. It needs `mounts()`."""
    files = {
        "/etc/os-release": _OS_RELEASE,
        "/etc/dnf/dnf.conf": DNF_CONF["rhel"],
        "/etc/dnf/protected.d/centos.conf": _PROTECTED,
        "/etc/dnf/vars/stream": "9-stream\n",
        "/etc/yum.repos.d/centos.repo": repo_file(),
        "/tmp/el8/centos.repo": repo_file(default_streams=True),
        _HANDS_OFF: "%_netsharedpath " + ":".join(f"/{root}" for root in _ROOTS.split()) + "\n",
    }
    everything = "--setopt=optional_metadata_types=comps,filelists,updateinfo"
    makecache = f"{provider} makecache {everything if provider == 'dnf5' else ''}"
    script = [
        "rm -f /etc/os-release /etc/dnf/vars/releasever /etc/dnf/protected.d/*",
        "mkdir -p /etc/dnf/protected.d /etc/dnf/modules.d /tmp/el8",
        *(f"cat > {path} <<'END'\n{text}END" for path, text in files.items()),
        "[ -e /usr/bin/dnf ] || ln -s dnf5 /usr/bin/dnf",
        f"{provider} -y --releasever=9 --repo=baseos-2022 install {' '.join(_SERVER.split())}",
        f"{makecache} --setopt=reposdir=/tmp/el8",
        makecache,
        "rm -r /tmp/el8",
    ]
    base = BASES[system, provider]()
    name = f"{system}-{provider}-server"
    return images.derive(name, base, "\n".join(script), mounts=mounts(), shared=True)


@cache
def populated(system: str, provider: str) -> str:
    """Returns the stand-in for tests that bring their own repositories, with real files."""
    # rpm has recorded that it did not write the installed packages' files, so it leaves them.
    name = f"{system}-{provider}-populated"
    return images.derive(name, server(system, provider), f"rm {_HANDS_OFF}")
