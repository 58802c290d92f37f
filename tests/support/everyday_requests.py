"""What operators of Enterprise Linux ask for: as dnf's commands, and as the same in states."""

import shlex
from typing import NamedTuple

from tests.support.plans import state

_IDS = {
    "@Basic Web Server": "@web-server",
    "@Container Management": "@container-management",
    "@Development Tools": "@development",
    "@Minimal Install": "@minimal-environment",
    "@System Tools": "@system-tools",
    "@Virtualization Host": "@virtualization-host-environment",
    "@Server": "@server-product-environment",
}


class Request(NamedTuple):
    commands: tuple
    """What follows `dnf -y`."""
    states: tuple
    in_dnf5: tuple = ()
    """The commands, if dnf5 needs others."""
    given: tuple = ()
    """The commands that the host has seen before."""
    vendor: tuple = ()
    """A vendor's repository that the host has, and its further settings."""
    default_streams: bool = False
    real: bool = False
    """pkgbatch also carries it out, and must leave the same records as dnf."""
    short: bool = False
    """It belongs to the short selection."""

    def __str__(self):
        setting = ["el8"] * self.default_streams + [*self.vendor, *self.given]
        return "; ".join(self.commands) + (f" after {'; '.join(setting)}" if setting else "")

    def commands_for(self, provider):
        """pkgbatch takes every spelling of a group. dnf 4 takes no `@^`, and dnf5 no name."""
        if provider == "dnf":
            return tuple(command.replace("@^", "@") for command in self.commands)
        return self.in_dnf5 or tuple(map(_with_ids, self.commands))

    def then(self, other):
        """Each state runs after those before it, as the commands do."""
        earlier = [each["id"] for each in self.states]
        later = [{**each, "require": earlier} for each in other.states]
        return other._replace(
            commands=self.commands + other.commands, states=(*self.states, *later)
        )


def _with_ids(command):
    return shlex.join(_IDS.get(word, word) for word in shlex.split(command))


def _each(items, **options):
    return tuple(state(f"item{n}", item, **options) for n, item in enumerate(shlex.split(items)))


def install(items, **host):
    return Request((f"install {items}",), _each(items), **host)


def together(items):
    """As one state, the items succeed or fail as one, like the command."""
    return Request((f"install {items}",), (state("all", *shlex.split(items)),))


def lean(items, **host):
    command = f"install --setopt=install_weak_deps=False {items}"
    return Request((command,), _each(items, recommends=False), **host)


def swap(items, **host):
    return Request((f"install --allowerasing {items}",), _each(items, allow_remove=True), **host)


def latest(items, **host):
    return Request((f"upgrade {items}",), _each(items, ensure="latest"), **host)


def remove(items, **host):
    """pkgbatch leaves unused dependencies, and takes dependants along only if it is allowed to."""
    command = f"remove --setopt=clean_requirements_on_remove=False {items}"
    return Request((command,), _each(items, ensure="removed", allow_remove=True), **host)


def upgrade(kind, exclude=(), **host):
    words = [
        "upgrade",
        *["--security"] * (kind == "security"),
        *(f"--exclude={e}" for e in exclude),
    ]
    patch = {"id": "patch", "upgrade": kind, "exclude": list(exclude)}
    return Request((shlex.join(words),), (patch,), **host)


def autoremove(**host):
    return Request(("autoremove",), ({"id": "tidy", "autoremove": True},), **host)


def module(verb, name, **host):
    ensure = {"enable": {}, "disable": {"ensure": "disabled"}, "reset": {"ensure": "reset"}}[verb]
    return Request((f"module {verb} {name}",), ({"id": verb, "module": name, **ensure},), **host)


def switch(stream, move, **host):
    """dnf5 has no `switch-to`, so there the operator moves the module's installed packages."""
    steps = (f"module reset {stream.split(':')[0]}", f"module enable {stream}")
    request = module("enable", stream, in_dnf5=(*steps, move), **host)
    return request._replace(commands=(f"module switch-to {stream}",))


PATCHED = ("upgrade",)
WEB = ("install httpd mod_ssl php",)
NODE_18 = ("module enable nodejs:18", "install nodejs")
OLD_NODE_20 = ("module enable nodejs:20", "install nodejs-20.9.0")
POSTGRESQL_16 = ("module enable postgresql:16", "install postgresql-server")
EL8 = {"default_streams": True}

REQUESTS = {
    "names": [
        install("httpd mod_ssl", real=True, short=True),
        install("nginx"),
        install("postgresql-server postgresql-contrib"),
        install("mariadb-server"),
        install("mysql-server redis memcached"),
        install("php php-fpm php-mysqlnd"),
        install("git vim-enhanced tmux wget"),
        install("gcc gcc-c++ make cmake"),
        install("podman buildah skopeo"),
        install("java-17-openjdk-headless maven"),
        install("python3.12 python3.12-pip"),
        install("nodejs npm"),
        install("golang rust cargo"),
        install("bind bind-utils"),
        install("postfix dovecot"),
        install("samba nfs-utils"),
        install("haproxy keepalived"),
        install("cockpit"),
        install("qemu-kvm libvirt virt-install"),
        install("ipa-client"),
        install("ansible-core"),
        install("kernel-devel"),
        install("glibc.i686 libstdc++.i686", real=True),
        install("'php-pecl-*'"),
        install("'tmux >= 3'"),
        install("nginx-1.20.1"),
        install("htop"),
        install("curl-minimal"),
        swap("curl-minimal"),
        lean("git httpd"),
        lean("podman"),
    ],
    "paths": [
        install("/usr/bin/dig", short=True),
        install("/usr/sbin/semanage", real=True),
        install("/usr/bin/python /usr/bin/pip3"),
        install("/usr/sbin/sendmail"),
        install("/usr/bin/netstat /usr/bin/lsof"),
        install("/etc/httpd/conf/httpd.conf"),
        install("/usr/lib64/libaio.so.1"),
        install("/usr/bin/docker"),
        install("/usr/bin/no-such-command"),
    ],
    "capabilities": [
        install("webserver", short=True),
        install("MTA"),
        install("vim"),
        install("java-headless"),
        install("java-devel"),
        install("'perl(DBI)' 'perl(JSON)'"),
        install("'python3dist(requests)' 'python3dist(jinja2)'", real=True),
        install("'pkgconfig(openssl)' 'pkgconfig(zlib)'"),
        install("'libpq.so.5()(64bit)'"),
        install("'rubygem(rake)'"),
        install("'font(:lang=ja)'"),
    ],
    "groups": [
        install("@development"),
        install("'@Development Tools'", given=PATCHED),
        install("@core"),
        latest("@core", given=("install @core",)),
        install("@web-server", real=True, short=True),
        install("'@Container Management'"),
        install("@security-tools"),
        install("'@System Tools' jq", given=PATCHED, real=True),
        install("@network-tools @debugging", given=PATCHED),
        install("@headless-management", given=PATCHED),
        install("@no-such-group"),
        remove("@web-server", given=("install @web-server",), real=True),
        remove("'@Basic Web Server'", given=("install @web-server", "install php")),
        remove("@container-management", given=("install podman", "install @container-management")),
    ],
    "environments": [
        install("@^minimal-environment", real=True, short=True),
        install("'@Minimal Install'", given=PATCHED),
        install("@minimal-environment"),
        install("@^server-product-environment"),
        install("@Server", given=PATCHED),
        install("'@Virtualization Host'", given=PATCHED),
        install("@^custom-environment tmux", given=PATCHED),
        install("@^no-such-environment"),
    ],
    "streams": [
        install("@nodejs:20", real=True, short=True),
        install("@nodejs:22"),
        install("@nginx:1.24"),
        install("@ruby:3.3"),
        together("@php:8.2 httpd"),
        install("@redis:7 @mariadb:10.11"),
        install("@maven:3.8"),
        install("@php:8.3"),
        install("@nodejs"),
        install("@nodejs:99"),
        install("@nodejs", **EL8),
    ],
    "profiles": [
        install("@postgresql:15/server", real=True),
        install("@postgresql:16/client"),
        install("@php:8.2/devel"),
        install("@nodejs:20/minimal"),
        install("@mariadb:10.11/galera"),
        install("@nodejs:20/no-such-profile"),
        install("@postgresql/client", **EL8),
    ],
    "modules": [
        module("enable", "nodejs:20", real=True),
        module("enable", "nodejs:99"),
        module("enable", "nodejs:20").then(install("nodejs npm", real=True, short=True)),
        module("enable", "php:8.1").then(install("php php-fpm")),
        module("enable", "postgresql:16").then(install("postgresql-server")),
        module("enable", "ruby:3.1").then(install("'rubygem(rake)'")),
        module("enable", "nginx:1.24").then(install("nginx", **EL8)),
        module("disable", "nodejs").then(install("nodejs", **EL8, real=True)),
        module("reset", "nodejs").then(install("nodejs", given=NODE_18[:1], real=True)),
        switch("nodejs:20", "distro-sync 'nodejs*' npm", given=NODE_18, real=True),
        # Given names, dnf5's `distro-sync` finds nothing to do here.
        switch("postgresql:15", "downgrade 'postgresql*'", given=POSTGRESQL_16),
    ],
    "hidden": [
        install("nodejs", **EL8, real=True),
        install("postgresql-server", **EL8),
        install("nodejs-20.9.0"),
        install("nginx", vendor=("nginx",)),
        install("nginx", vendor=("nginx",), **EL8, short=True),
        install("nginx", vendor=("nginx", "module_hotfixes=1"), **EL8),
        install("nginx-1.26.2", vendor=("nginx",), **EL8),
        install("postgresql16-server", vendor=("pgdg",)),
        install("postgresql16-server", vendor=("pgdg",), **EL8),
        install(
            "postgresql16-server", vendor=("pgdg",), given=("module disable postgresql",), **EL8
        ),
    ],
    "upgrades": [
        upgrade("all", real=True),
        upgrade("all", exclude=["kernel*"]),
        upgrade("security", short=True),
        upgrade("security", exclude=["kernel*", "sudo"], real=True),
        upgrade("all", given=NODE_18),
        upgrade("security", given=OLD_NODE_20),
        latest("openssl"),
        latest("kernel"),
        latest("glibc systemd"),
        latest("openssh-server openssh-clients"),
        latest("nodejs", given=OLD_NODE_20),
    ],
    "removals": [
        remove("firewalld", real=True, short=True),
        remove("chrony cronie"),
        remove("'NetworkManager*'"),
        remove("openssh"),
        remove("sudo"),
        remove("python3"),
        remove("telnet"),
        remove("httpd", given=WEB),
        remove("nodejs", given=NODE_18),
        autoremove(given=(*WEB, *remove("php").commands), real=True),
    ],
}
