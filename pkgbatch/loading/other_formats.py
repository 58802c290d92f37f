"""Recognises the lines of other tools' lists, so that none is taken for package names."""

from __future__ import annotations

import re

_EXPORT = "`pkgbatch export` on that host writes its packages as a plan"
_HEADING = "this reads like a heading; put # before it"
_REFUSALS = {
    r"#(n?if [A-Z_]+ |endif\s*$)": (
        "this is a condition of live-build; in a plan, give those packages a state with `when`"
    ),
    r"#include\s*<|!\s*Packages ": "this is live-build's directive; list the packages themselves",
    r":repo:": "this line of an Aptfile adds a repository; in a plan, write a state for it",
    r"%(packages|end|pre|post)\b": (
        "this is a section of a kickstart file; copy its names and groups to a file of their own"
    ),
    r"-@?[\w*][^\s]+\s*(#.*)?$": (
        "a name after - is kickstart's way to leave a package out, and a list has no options "
        "either; in a plan, write `packages: {remove: [NAME]}`"
    ),
    r"Listing\.\.\.|WARNING: apt does not|[\w.+-]+/\S+ \S+ \w+ \[": (
        f"this is the output of `apt list`; {_EXPORT}"
    ),
    r"Desired=Unknown|[uihrp][ncHUFWti]R?  +[a-z0-9]\S+ +\d": (
        f"this is the output of `dpkg --list`; {_EXPORT}"
    ),
    r"(Installed|Available|Upgraded) [Pp]ackages$": f"this is the output of `dnf list`; {_EXPORT}",
    r"NAME +INSTALLED ": f"this is the output of `pkgbatch list`; {_EXPORT}",
    r"[^#]*\b(apt|apt-get|aptitude|dnf5?|microdnf|yum)( +-\S+)* +(install|remove) +[^\s#]": (
        "this is a command; keep only the names of the packages"
    ),
    r"(brew|cask|tap) +[\"']": "this is a line of a Brewfile, whose names are Homebrew's own",
    r"\{|[\w-]+:(\s|$)": "this looks like a plan, and not a list of names; pass it with --plan",
    r"\[\s*($|[\"'])": "this is a JSON list; put each name on a line of its own",
    r"[^#]*\s\[": (
        "a list has no [selectors], as bindep.txt has; in a plan, write "
        "{name: {apt: libffi-dev, rpm: libffi-devel}}"
    ),
    r"@\S+ +[A-Z][a-z]+\b": 'a group\'s name with a space needs quotes, as in "@Development Tools"',
    # Some names start with a capital, as Judy does, but no package is called any of these words.
    r"[A-Z][a-z]+ ([^#]* )?([Pp]ackages|installed|and|by|for|from|of|the|to|with)( |$)": _HEADING,
    r"[^#]* \w+:$": _HEADING,
    # Names such as 7zip and 389-ds start with a digit too, but have no dot or colon after it.
    r"[^#]*[^\s<>=!,#]\s+\d+[.:]\d": (
        "a version stands beside a name here, as in a host's own listing; write NAME=VERSION, or "
        "the name alone"
    ),
}
_ANY_REFUSAL = re.compile("|".join(f"(?P<n{n}>{line})" for n, line in enumerate(_REFUSALS)))
_BY_GROUP = {f"n{n}": cause for n, cause in enumerate(_REFUSALS.values())}
_NO_PACKAGE = re.compile(
    r"Packages installed by user$|Last metadata expiration check: |gpg-pubkey-[0-9a-f]+-[0-9a-f]+"
)


def is_noise(line: str) -> bool:
    """Tells whether the line is one that `dnf history userinstalled` or `rpm -qa` adds."""
    return bool(_NO_PACKAGE.match(line))


def why_refused(line: str) -> str | None:
    found = _ANY_REFUSAL.match(line)
    return _BY_GROUP[str(found.lastgroup)] if found else None
