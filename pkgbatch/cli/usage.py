"""Parses the command line, and answers a mistake with the words that were probably meant."""

from __future__ import annotations

from argparse import Namespace
from itertools import dropwhile

from pkgbatch.cli.arguments import SUBCOMMANDS, build_parser
from pkgbatch.text import quote, suggestion

_OF_OTHER_TOOLS = {
    "purge": "write `pkgbatch remove --purge`",
    **dict.fromkeys(("erase", "uninstall", "rm"), "write `pkgbatch remove`"),
    "update": "metadata is refreshed when need be; to upgrade packages, write `pkgbatch upgrade`",
    "check-update": "write `pkgbatch list --upgradable`",
    **dict.fromkeys(("dist-upgrade", "full-upgrade"), "write `pkgbatch upgrade --allow-remove`"),
    **dict.fromkeys(("search", "show", "info", "query"), "write `pkgbatch list NAME`"),
    **dict.fromkeys(("apply", "run"), "write `pkgbatch install --plan FILE`"),
    "rollback": "write `pkgbatch undo`",
    "autoremove": "it is a state of a plan: `{id: tidy, autoremove: true}`",
    **dict.fromkeys(("hold", "unhold"), "it is a key of a state: `hold: true` or `hold: false`"),
}
_OPTIONS_OF_OTHER_TOOLS = {
    **dict.fromkeys(("-s", "--simulate", "--assumeno"), "write --dry-run"),
    **dict.fromkeys(("--autoremove", "--auto-remove"), _OF_OTHER_TOOLS["autoremove"]),
    **dict.fromkeys(("-t", "--enablerepo", "--repo"), "it is a key of a state: `from_repo`"),
    "--allowerasing": "write --allow-remove",
    "--only-upgrade": "use a state with `ensure: latest`, or `pkgbatch upgrade`",
    "--installed": "without names, `pkgbatch list` shows the installed packages",
}
_ONE_UPGRADE = "upgrade takes no names; for some packages, use a state with `ensure: latest`"


def parse(words: list[str]) -> Namespace:
    """Returns the arguments, or exits with a usage error."""
    words = list(dropwhile("-y".__eq__, words))  # apt-get and dnf take it before the verb too.
    if words and not words[0].startswith("-") and words[0] not in SUBCOMMANDS:
        build_parser(()).error(f"no command is named {quote(words[0])}{_for_command(words[0])}")
    needed = SUBCOMMANDS.keys() & words[:1]  # Building only the named subcommand is quicker.
    arguments, rest = build_parser(needed or SUBCOMMANDS).parse_known_args(words)
    if "items" in arguments:  # argparse itself takes only the names that stand together.
        arguments.items += [word for word in rest if not word.startswith("-")]
        rest = [word for word in rest if word.startswith("-")]
    if mistake := _left_over(arguments, rest) if rest else _mistake(arguments):
        arguments.parser.error(mistake)
    return arguments


def _for_command(word: str) -> str:
    return (
        f"; {_OF_OTHER_TOOLS[word]}" if word in _OF_OTHER_TOOLS else suggestion(word, SUBCOMMANDS)
    )


def _left_over(arguments: Namespace, words: list[str]) -> str:
    if arguments.command == "upgrade" and not words[0].startswith("-"):
        return "give each pattern an --exclude of its own" if arguments.exclude else _ONE_UPGRADE
    known = arguments.parser.format_usage().replace("[", " ").replace("]", " ").split()
    option = words[0].partition("=")[0]
    if option in _OPTIONS_OF_OTHER_TOOLS:
        hint = f"; {_OPTIONS_OF_OTHER_TOOLS[option]}"
    else:  # A loose match could suggest an option that does something else.
        hint = suggestion(option, (word for word in known if word.startswith("--")), cutoff=0.8)
    return f"unrecognized arguments: {' '.join(words)}{hint}"


def _mistake(arguments: Namespace) -> str | None:
    given = vars(arguments)
    if "tree" in given and arguments.tree is None:
        if not (arguments.items or arguments.plan or arguments.packages_from):
            return "name some packages, or give --plan FILE, --packages-from FILE or --tree DIR"
        if arguments.env:
            return "--env needs --tree"
    paths = map(given.get, ("tree", "locked", "report", "output"))
    if "" in (*given.get("plan", ()), *given.get("packages_from", ()), *paths):
        return "a path must not be empty"
    if "locked" in given and arguments.archives is not None and not arguments.locked:
        return "--archives needs --locked, whose checksums vouch for the files"
    if given.get("why") and arguments.format in ("dot", "mermaid"):
        return "--why answers in text or json"
    return None
