"""Short ways to write Salt states, and to read their results."""

import re


def declare(function, **arguments):
    return {function: [{key: value} for key, value in arguments.items()]}


def installed(**arguments):
    return declare("pkg.installed", **arguments)


def run(command, **arguments):
    return declare("cmd.run", name=command, **arguments)


def handler(**requisites):
    return declare("test.succeed_with_changes", **requisites)


def changed(results):
    """For each state, the sorted keys of its changes; None if it failed."""
    return {
        name: None if r["result"] is False else sorted(r["changes"]) for name, r in results.items()
    }


# In a failure's comment, dnf tells the time, its speed, and what a later state has had installed.
_CHATTER = re.compile(
    r"(Last metadata expiration check: .*|\S+ +[\d.]+ +\w?B/s .*"
    r"|Package \S+ is already installed\.)\s*"
)


def comparable(results):
    """All that two runs can have in common: the order, and each state's return."""
    return [
        {
            "id": name,
            **{key: result.get(key) for key in ("name", "result", "warnings")},
            "comment": _CHATTER.sub("", result["comment"]),
            "changes": {key: value for key, value in result["changes"].items() if key != "pid"},
        }
        for name, result in results.items()
    ]
