"""Short ways to write Salt states, and to read their results."""

import re


def declare(function, **arguments):
    return {function: [{key: value} for key, value in arguments.items()]}


def arguments_of(state):
    (arguments,) = state.values()
    return arguments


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


# A failure's comment quotes the manager, which tells the time and what else was in the transaction.
_QUOTED = re.compile(r"^errors:$(\n +.*|\n(?=\n+ ))*", re.MULTILINE)


def comparable(results):
    """All that two runs can have in common: the order, and each state's return."""
    return [
        {
            "id": name,
            **{key: result.get(key) for key in ("name", "result", "warnings")},
            "comment": _QUOTED.sub("errors:", str(result["comment"])),
            "changes": {key: value for key, value in result["changes"].items() if key != "pid"},
        }
        for name, result in results.items()
    ]
