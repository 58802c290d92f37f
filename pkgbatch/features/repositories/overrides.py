"""dnf5 lets other files overrule a repository's own, so that file alone proves nothing."""

from __future__ import annotations

import configparser
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from pkgbatch.providers import ProviderError
from pkgbatch.text import listing

_ADDRESSES = ("baseurl", "metalink", "mirrorlist")
_ALIASES = {"pkg_gpgcheck": "gpgcheck", "excludepkgs": "exclude"}


def require_none_against(name: str, repo_file: str, folders: Sequence[str]) -> None:
    """Raises if an override changes one of the file's settings, or gives it another address."""
    # A file in a later folder masks one of the same name, and later names have the last word.
    paths = {path.name: path for folder in folders for path in Path(folder).glob("*.repo")}
    last = {}
    for _, path in sorted(paths.items()):
        text = path.read_text("utf-8-sig", "surrogateescape")
        for setting, value in _settings(name, text, path).items():
            last[_ALIASES.get(setting, setting)] = path, setting, value
    if not last:
        return
    own = {**dict.fromkeys(_ADDRESSES, ""), **_settings(name, repo_file, Path(name))}
    against = [
        f"{spelling} in {path}"
        for setting, (path, spelling, value) in last.items()
        if setting in own and _meaning(value) != _meaning(own[setting])
    ]
    if against:
        message = f"dnf5 overrides the plan with {listing(against)}; remove that, or write the same"
        raise ProviderError(f"{message} in the plan").because("repository")


def _settings(name: str, text: str, path: Path) -> dict[str, str]:
    parser = configparser.ConfigParser(interpolation=None, strict=False, delimiters="=")
    try:
        parser.read_string(text)
    except configparser.Error:  # Its message quotes the line, which may have a password.
        raise ProviderError(f"{path} is not a valid .repo file").because("repository") from None
    sections = (parser[pattern] for pattern in parser.sections() if fnmatchcase(name, pattern))
    return {setting: value for section in sections for setting, value in section.items()}


def _meaning(value: str) -> object:
    words = value.replace(",", " ").split()
    return configparser.ConfigParser.BOOLEAN_STATES.get(value.lower(), words)
