"""How a run under the extension differs from one under stock Salt."""

import re

from tests.support.sls import comparable

# What two runs of stock Salt do not share either.
_PASSING = [
    (r"/etc/shadow-?", r"(?m)^([^:\n]*:[^:\n]*:)\d+", r"\1today"),
    (r"/etc/dnf/.*versionlock\..*", r"(?m)^(# Added lock on|comment =) .*\n|^\n", ""),
]


def differences(ours, stock, *, ordered=True):
    """For each thing that differs, our side and then stock Salt's."""
    mine, theirs = _facts(ours, ordered), _facts(stock, ordered)
    pairs = {key: (mine.get(key), theirs.get(key)) for key in {**mine, **theirs}}
    return {key: pair for key, pair in pairs.items() if not _agree(key, *pair)}


def in_words(found):
    return "\n".join(f"{key}: {a!r}, but stock Salt has {b!r}" for key, (a, b) in found.items())


def _facts(outcome, ordered):
    results = comparable(outcome.results)
    return {
        "order": list(outcome.results) if ordered else None,
        **{f"{key} of {r['id']}": value for r in results for key, value in r.items()},
        **{f"version of {name}": version for name, version in outcome.installed.items()},
        **{f"{name} is automatic": True for name in outcome.automatic},
        **{f"{name} is held": True for name in outcome.held},
        **{path: _lasting(path, text) for path, text in outcome.files.items()},
    }


def _lasting(path, text):
    for paths, pattern, replacement in _PASSING:
        text = re.sub(pattern, replacement, text) if re.fullmatch(paths, path) else text
    return text


def _agree(key, ours, stock):
    """A script may run less often, as a trigger does when packages share a transaction."""
    if key.endswith((".runs", "-runs")) and ours and stock:
        return stock.startswith(ours)
    return ours == stock
