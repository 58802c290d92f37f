"""This module says what a backend must know of rpm modules, and reads dnf 4's files for them."""

import glob
import os
from collections import namedtuple

from pkgbatch.protocol.records import ModuleSetting
from pkgbatch.workers.replies import WorkerError

MYPY = False
if MYPY:
    from typing import Dict, List, Mapping, Optional, Sequence

    from pkgbatch.protocol.records import Stream

FOLDER = "/etc/dnf/modules.d"

StreamBuilds = namedtuple("StreamBuilds", "stream labels")
"""This has a `Stream`, and the labels of the builds in all its releases."""

HiddenBuild = namedtuple("HiddenBuild", "package provides")
"""This is an `Rpm` that only the modules keep out of sight, with the names that it provides."""

Profiles = namedtuple("Profiles", "builds names members")
"""An item such as `@php:8.2/devel` stands for a stream, these profiles, and their packages."""


class ModuleStreams(object):
    """Serves one manager's modules. By itself it has none, which is right for yum."""

    files = []  # type: List[str]
    """These patterns match the places of the settings."""

    def stored(self):
        # type: () -> Dict[str, ModuleSetting]
        """Returns the host's settings, without the modules for which nothing is chosen."""
        return {}

    def store(self, settings):
        # type: (Mapping[str, ModuleSetting]) -> None
        raise WorkerError("this package manager has no modules", "unsupported")

    # The rest is for after `Backend.load`.

    def setting(self, module):
        # type: (str) -> ModuleSetting
        """Returns the setting that the scope gives, or else the host's."""
        return ModuleSetting()

    def streams(self):
        # type: () -> List[StreamBuilds]
        return []

    def hidden(self, spec):
        # type: (str) -> List[HiddenBuild]
        """Returns the hidden builds that the native install command would take this to mean."""
        return []

    def profiles(self, spec):
        # type: (str) -> Optional[Profiles]
        """Returns None unless the spec names a module. Raises `WorkerError` if it is unusable."""
        return None

    def changes(self):
        # type: () -> Dict[str, ModuleSetting]
        """Returns the settings that the last solution would change."""
        return {}


def labels_of(artifacts):
    # type: (Sequence[str]) -> List[str]
    """Turns a module's NAME-EPOCH:VERSION-RELEASE.ARCH into labels, without the sources."""
    parts = (text.partition(":") for text in artifacts if not text.endswith((".src", ".nosrc")))
    return ["%s-%s" % (head.rpartition("-")[0], build) for head, _, build in parts]


def names_of(builds):
    # type: (StreamBuilds) -> List[str]
    return sorted({text.rsplit("-", 2)[0] for text in builds.labels})


def read_folder():
    # type: () -> Dict[str, ModuleSetting]
    """Reads the files of dnf 4, which dnf5 also goes by until it has its own."""
    paths = glob.glob(os.path.join(FOLDER, "*.module"))
    settings = {os.path.basename(path)[: -len(".module")]: _read_file(path) for path in paths}
    return {name: setting for name, setting in settings.items() if setting.choice}


def _read_file(path):
    # type: (str) -> ModuleSetting
    import configparser  # Most hosts have no such file, and yum's Python has no such module.

    parser = configparser.ConfigParser(interpolation=None, strict=False)
    try:
        parser.read(path, encoding="utf-8-sig")
    except (configparser.Error, UnicodeError):
        raise WorkerError("%s is damaged; mend or remove it" % path)
    name = os.path.basename(path)[: -len(".module")]
    section = dict(parser.items(name)) if parser.has_section(name) else {}
    if "stream" not in section or "profiles" not in section:  # dnf ignores such a file.
        return ModuleSetting()
    state = section.get("enabled", section.get("state"))
    if state in ("enabled", "1", "true"):
        return ModuleSetting(
            section["stream"], tuple(section["profiles"].replace(",", " ").split())
        )
    return ModuleSetting(disabled=state in ("disabled", "0", "false"))
