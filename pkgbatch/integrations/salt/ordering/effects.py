"""This module describes all that a state does to the host, where its arguments tell that."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from pkgbatch.integrations.salt.ordering import conditions, templates
from pkgbatch.integrations.salt.ordering.lowstate import REQUISITES, Chunk, Low

_ASK_OTHER_PROGRAMS = ("check_cmd", "attrs", "selinux", "signature", "source_hash_sig", "provider")
_NAME_STATES = {*REQUISITES, *(f"{kind}_in" for kind in REQUISITES), "listen", "listen_in", "use"}
_ONLY_WRITTEN = {
    *("__id__", "contents", "content", "text", "context", "defaults", "dataset", "sections"),
    *("pattern", "repl", "match", "regex", "value", "key_values", "password"),
}
"""These arguments are text. One that looks like a path is not opened, and may be secret."""
_URL = re.compile(r"(?!salt://|file://)\w+://")
_LOCAL_PATH = re.compile(r"(?:file://)?(/[^\n\0]*)")
_TRUST = ("/etc/ssl/certs", "/etc/pki/ca-trust", "/usr/share/ca-certificates", "/etc/resolv.conf")
_ACCOUNT_SETTINGS = ("/etc/skel", "/etc/login.defs", "/etc/default/useradd")
_BUILD_INPUTS = (
    *("/etc", "/opt", "/usr/local", "/usr/bin", "/usr/sbin", "/bin", "/sbin"),
    *("/usr/include", "/usr/lib", "/usr/lib64", "/usr/libexec", "/lib", "/lib64"),
    *("/usr/share/pkgconfig", "/usr/share/cmake", "/usr/share/java", "/usr/share/nodejs"),
    *("/usr/share/gems", "/usr/share/rubygems-integration", "/usr/share/python-wheels"),
)


class Unknown(Exception):
    """The state may do, or look at, more than its arguments tell."""


class Effect(NamedTuple):
    writes: Sequence[str] = ()
    reads: Sequence[str] = ()
    """Both are absolute paths, and each includes all that is under it."""
    programs: Sequence[str] = ()
    """It runs these programs, and is different without them."""
    owners: Sequence[str] = ()
    """It needs these users and groups."""
    account: str | None = None
    service: str | None = None
    downloads: bool = False
    installs: bool = False
    """It installs software by other means, which any package's script might use."""


def effect_of(chunk: Chunk, read: templates.ReadSource) -> Effect:
    """Returns all that the state does, or raises `Unknown`."""
    low = chunk.low
    known = (describe for kinds, describe in _KNOWN.items() if re.fullmatch(kinds, chunk.function))
    if not (describe := next(known, None)):
        raise Unknown("may do anything")
    if option := conditions.open_gate(chunk) or next(filter(low.get, _ASK_OTHER_PROGRAMS), None):
        raise Unknown(f"has {option}, which may look at the host's packages")
    if "__slot__" in str(low):
        raise Unknown("has a slot")
    if templates.may_look_at_the_host(chunk, read):
        raise Unknown("has a template that may look at the host's packages")
    effect = describe(low)
    addresses = _texts([low.get(key) for key in ("source", "sources", "source_hash")])
    downloads = effect.downloads or any(map(_URL.match, addresses))
    texts = _texts([value for key, value in low.items() if key not in _NAME_STATES | _ONLY_WRITTEN])
    named = [found[1] for found in map(_LOCAL_PATH.fullmatch, texts) if found]
    return effect._replace(
        reads=[*effect.reads, *named, *(_TRUST if downloads else ())],
        owners=list(_texts([low.get(key) for key in ("user", "group", "runas")])),
        downloads=downloads,
    )


def _file(low: Low) -> Effect:
    path = _absolute(low["name"])
    if low["fun"] == "symlink":  # What is later written through a link lands at its target.
        return Effect([path, os.path.join(os.path.dirname(path), str(low.get("target")))])
    return Effect([path])


def _archive(low: Low) -> Effect:
    tools = ("tar", "unzip", "unrar", "rar", "gzip", "bzip2", "xz", "zstd", "lzip")
    return Effect([_absolute(low["name"])], programs=tools)


def _git(low: Low) -> Effect:
    settings, programs = ("/etc/gitconfig", "/etc/ssh"), ("git", "git-lfs", "ssh")
    return Effect([_absolute(low.get("target"))], settings, programs, downloads=True)


def _account(low: Low) -> Effect:
    name = str(low["name"])
    home = [_absolute(low.get("home") or _home(name))] if low["state"] == "user" else []
    programs = ("useradd", "usermod", "userdel", "groupadd", "groupmod", "groupdel", "gpasswd")
    return Effect(home, _ACCOUNT_SETTINGS, programs, account=name)


def _authorized_key(low: Low) -> Effect:
    home, file = _home(str(low.get("user"))), str(low.get("config", ".ssh"))
    if "%" in file:
        raise Unknown("has a path with tokens")
    return Effect([os.path.join(home, file)])


def _cron_job(_: Low) -> Effect:
    return Effect(["/var/spool/cron"], programs=["crontab"])


def _service(low: Low) -> Effect:
    return Effect(programs=("systemctl", "service"), service=str(low["name"]))


def _installer(low: Low) -> Effect:
    """It runs the code of what it installs, which may look for any program, library or header."""
    places = (str(low.get(key, "")) for key in ("name", "bin_env", "target", "dir"))
    # `bin_env` may be a program inside of the environment.
    folders = [place.partition("/bin/")[0] for place in places if place.startswith("/")]
    own = [folder for folder in folders if folder not in ("", "/usr")]
    return Effect(own, _BUILD_INPUTS, downloads=True, installs=True)


def _nothing(_: Low) -> Effect:
    return Effect()


_KNOWN: Mapping[str, Callable[[Low], Effect]] = {
    r"file\.(managed|directory|recurse|absent|symlink|copy|touch|exists|missing|serialize)": _file,
    r"file\.(append|prepend|replace|blockreplace|line|keyvalue|(un)?comment)|ini\.\w+": _file,
    r"archive\.extracted": _archive,
    r"git\.(latest|cloned)": _git,
    r"(user|group)\.(present|absent)": _account,
    r"ssh_auth\.(present|absent)": _authorized_key,
    r"cron\.(present|absent)": _cron_job,
    r"service\.(running|dead|enabled|disabled)": _service,
    r"(pip|gem|npm)\.(installed|removed)|virtualenv(_mod)?\.managed": _installer,
    r"test\.(nop|(succeed|fail|configurable)_\w+|show_notification|check_pillar)": _nothing,
}


def _absolute(given: object) -> str:
    path = os.path.expanduser(str(given))
    if not _LOCAL_PATH.fullmatch(path) or not path.startswith("/"):
        raise Unknown("has a path that is not absolute")
    return path


def _home(user: str) -> str:
    home = os.path.expanduser(f"~{user}")
    return home if home.startswith("/") else f"/home/{user}"


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, (Mapping, list)):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _texts(item)
