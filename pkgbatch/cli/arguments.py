"""Defines the command line. The manual page and the shell completions are made from it."""

from __future__ import annotations

import argparse
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple, NoReturn

from pkgbatch import __version__
from pkgbatch.text import printable

_EXIT_CODES = """\
exit codes:
  0  nothing failed          2  invalid plan or usage   4  check: would change
  1  a state failed          3  could not start"""

Parser = argparse.ArgumentParser


class _Parser(Parser):
    def __init__(self, **options: Any) -> None:
        formatter = argparse.RawDescriptionHelpFormatter
        super().__init__(formatter_class=formatter, allow_abbrev=False, **options)

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: error: {printable(message)}\nSee `{self.prog} --help`.\n")


def _plan_inputs(parser: Parser) -> None:
    parser.add_argument(
        "items", nargs="*", metavar="PACKAGE", help="such as jq, jq=1.6-2 or ./acme.deb"
    )
    parser.add_argument(
        "--plan",
        action="append",
        default=[],
        metavar="FILE",
        help="a JSON or YAML plan, or - for standard input; repeat it to merge layers",
    )
    parser.add_argument(
        "--packages-from",
        action="append",
        default=[],
        metavar="FILE",
        help="a list of names, or the output of dpkg --get-selections",
    )
    parser.add_argument("--tree", metavar="DIR", help="a directory of environments")
    parser.add_argument(
        "--env",
        action="extend",
        nargs="+",
        default=[],
        metavar="NAME",
        help="the tree's environment (default: base); of several, later ones win",
    )


def _plan_settings(parser: Parser) -> None:
    parser.add_argument(
        "--set",
        action="append",
        default=[],
        type=_assignment,
        metavar="NAME=VALUE",
        help="give a variable this value, whatever the plan says; may be repeated",
    )
    parser.add_argument(
        "--no-recommends",
        "--no-install-recommends",
        action="store_true",
        help="leave out weak dependencies, unless a state asks for them",
    )
    parser.add_argument(
        "--allow-remove",
        action="store_true",
        help="let a state remove packages that are in its way, unless it forbids that",
    )


def _remove_options(parser: Parser) -> None:
    parser.add_argument("items", nargs="+", metavar="PACKAGE", help="a name, or a pattern")
    parser.add_argument("--purge", action="store_true", help="on apt, delete their settings too")


def _upgrade_options(parser: Parser) -> None:
    parser.add_argument("--security", action="store_true", help="take only security fixes")
    parser.add_argument(
        "--exclude",
        action="extend",
        default=[],
        type=lambda patterns: patterns.split(","),
        metavar="PATTERN",
        help="leave these packages as they are; may be repeated",
    )


def _list_options(parser: Parser) -> None:
    parser.add_argument(
        "items", nargs="*", metavar="PACKAGE", help="a name or a pattern (default: all installed)"
    )
    parser.add_argument(
        "--upgradable", "--upgradeable", action="store_true", help="list only the upgrades"
    )
    parser.add_argument("--json", action="store_true", help="print the list as JSON")


def _check_options(parser: Parser) -> None:
    parser.add_argument(
        "--extras", action="store_true", help="also count wanted and held packages beyond the plan"
    )


def _yes_option(parser: Parser) -> None:
    parser.add_argument(
        "-y", "--yes", action="store_true", help="accepted and ignored, as nothing is ever asked"
    )


def _worker_options(parser: Parser) -> None:
    parser.add_argument(
        "--provider",
        type=_provider_name,
        metavar="NAME",
        help="apt, dnf, dnf5, yum or an installed plugin (default: the distribution's own)",
    )
    parser.add_argument(
        "--debug", action="store_true", help="log the conversation with the worker on stderr"
    )


def _metadata_options(parser: Parser) -> None:
    parser.add_argument(
        "--refresh",
        choices=("auto", "always", "never"),
        default="auto",
        help="when to refresh repository metadata (default: auto)",
    )
    parser.add_argument(
        "--ignore-repository",
        action="append",
        default=[],
        metavar="NAME",
        help="go on without this repository if it cannot be read; may be repeated",
    )


def _report_options(parser: Parser) -> None:
    parser.add_argument("--json", action="store_true", help="print only the report, as JSON")
    parser.add_argument("--report", metavar="FILE", help="also write the JSON report to this file")
    detail = parser.add_mutually_exclusive_group()
    detail.add_argument("-q", "--quiet", action="store_true", help="show only changes and failures")
    detail.add_argument(
        "-v", "--verbose", action="store_true", help="show every dependency, and steps' output"
    )
    parser.add_argument(
        "--lock-timeout",
        type=_seconds,
        default=300,
        metavar="SECONDS",
        help="how long to wait for other package managers, in all (default: 300)",
    )


def _dry_run_option(parser: Parser) -> None:
    parser.add_argument("--dry-run", action="store_true", help="predict, and change nothing")
    _yes_option(parser)


def _locked_options(parser: Parser) -> None:
    parser.add_argument("--locked", metavar="FILE", help="allow only the builds of this lock")
    parser.add_argument(
        "--allow-downgrades",
        action="store_true",
        help="let the lock take back packages that the plan does not pin",
    )
    _archives_option(parser)


def _archives_option(parser: Parser) -> None:
    parser.add_argument(
        "--archives", metavar="DIR|URL", help="take packages first from what lock has saved there"
    )


def _undo_options(parser: Parser) -> None:
    parser.add_argument(
        "--only",
        action="extend",
        nargs="+",
        metavar="NAME",
        help="take back only these packages, and what must move with them",
    )


def _install_options(parser: Parser) -> None:
    switches = {
        "--strict": "fail on an unreadable repository, or an unknown name in a dry run",
        "--clean": "leave no downloaded archives or lists, for image builds",
        "--bootstrap": "install the manager's bindings if missing",
        "--no-prefetch": "do not download for later batches while one installs",
        "--no-decompress": "do not decompress archives on idle cores ahead of dpkg",
    }
    for flag, meaning in switches.items():
        parser.add_argument(flag, action="store_true", help=meaning)
    record = parser.add_mutually_exclusive_group()
    record.add_argument("--no-history", action="store_true", help="do not record this run")
    record.add_argument(
        "--undoable", action="store_true", help="keep every outgoing version, for undo"
    )


def _plan_options(parser: Parser) -> None:
    shape = parser.add_mutually_exclusive_group()
    shape.add_argument("--format", choices=("text", "json", "dot", "mermaid"), default="text")
    shape.add_argument(
        "--json", dest="format", action="store_const", const="json", help="--format json"
    )
    parser.add_argument("--why", metavar="PACKAGE", help="show which lines ask for a package")


def _lock_options(parser: Parser) -> None:
    parser.add_argument("--output", required=True, metavar="FILE", help="the lock to write")
    parser.add_argument(
        "--upgrade", action="store_true", help="take the newest versions, whatever FILE has"
    )
    parser.add_argument("--archives", metavar="DIR", help="also save every locked package there")


def _run_number(parser: Parser) -> None:
    parser.add_argument("run", nargs="?", type=_run_name, metavar="RUN", help="a number, or last")


def _history_options(parser: Parser) -> None:
    parser.add_argument("--json", action="store_true", help="print the records as JSON")


def _export_options(parser: Parser) -> None:
    parser.add_argument("--output", metavar="FILE", help="in place of standard output")


class Subcommand(NamedTuple):
    module: str
    """This module of `subcommands` has the function that runs it."""
    summary: str
    option_groups: Sequence[Callable[[Parser], None]]
    examples: Sequence[str] = ("",)
    function: str | None = None
    """This is the function's name, if it is not the subcommand's."""


_RUN_OPTIONS = (_worker_options, _metadata_options, _report_options)
_CHANGE_OPTIONS = (
    _plan_settings,
    _dry_run_option,
    _locked_options,
    *_RUN_OPTIONS,
    _install_options,
)
SUBCOMMANDS = {
    "install": Subcommand(
        "run_states",
        "install packages, or carry out a plan",
        [_plan_inputs, *_CHANGE_OPTIONS],
        ["jq tree=2.1.0-1", "--plan server.yaml --dry-run", "--packages-from names.txt --clean"],
    ),
    "remove": Subcommand(
        "run_states",
        "remove packages",
        [_remove_options, *_CHANGE_OPTIONS],
        ["telnet", "--purge 'apache2*' --dry-run"],
    ),
    "upgrade": Subcommand(
        "run_states",
        "upgrade the installed packages",
        [_upgrade_options, *_CHANGE_OPTIONS],
        ["--dry-run", "--security --exclude 'postgresql*' --undoable"],
    ),
    "list": Subcommand(
        "show_packages",
        "list packages and their upgrades; needs no root",
        [_list_options, _worker_options, _metadata_options],
        ["--upgradable --refresh always", "nginx 'php*' --json"],
        "list_packages",
    ),
    "check": Subcommand(
        "run_states",
        "say whether a plan would change anything; needs no root",
        [_plan_inputs, _plan_settings, _check_options, _locked_options, *_RUN_OPTIONS],
        ["--plan server.yaml --quiet"],
    ),
    "plan": Subcommand(
        "inspect_plan",
        "show the batches, and why they are apart",
        [_plan_inputs, _plan_settings, _plan_options],
        ["--plan server.yaml", "--plan base.yaml --plan web.yaml --why nginx"],
    ),
    "validate": Subcommand(
        "inspect_plan",
        "check a plan's files",
        [_plan_inputs, _plan_settings],
        ["--tree states --env qa"],
    ),
    "lock": Subcommand(
        "write_lock",
        "record the exact builds that a plan stands for",
        [_plan_inputs, _plan_settings, _lock_options, _worker_options, _metadata_options],
        ["--plan server.yaml --output server.lock --archives archives"],
    ),
    "history": Subcommand(
        "show_history",
        "list the runs that changed packages or failed",
        [_run_number, _history_options],
        ["", "last"],
    ),
    "undo": Subcommand(
        "run_states",
        "take back a run's package changes",
        [_run_number, _dry_run_option, _undo_options, _archives_option, *_RUN_OPTIONS],
        ["--dry-run", "12", "12 --only nginx"],
    ),
    "export": Subcommand(
        "inspect_host",
        "print this host's wanted packages, holds and modules as a plan",
        [_export_options, _worker_options],
        ["--output host.json"],
    ),
    "schema": Subcommand(
        "inspect_plan", "print the JSON Schema of plan files", [], ["> plan.schema.json"]
    ),
    "doctor": Subcommand("inspect_host", "check that this host can run plans", [_worker_options]),
}


def build_parser(names: Iterable[str] = SUBCOMMANDS) -> Parser:
    """Returns a parser that knows the named subcommands, and by default all of them."""
    first = [f"{name} {SUBCOMMANDS[name].examples[0]}" for name in ("install", "check", "undo")]
    parser = _Parser(
        prog="pkgbatch",
        description="Run package states in the fewest native transactions.",
        epilog=f"{_examples(first)}\n\n{_EXIT_CODES}",
    )
    parser.add_argument("--version", action="version", version=f"pkgbatch {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name in names:
        _, summary, option_groups, examples, _ = SUBCOMMANDS[name]
        command = commands.add_parser(
            name,
            help=summary,
            description=f"{summary[0].upper()}{summary[1:]}.",
            epilog=_examples([f"{name} {example}" for example in examples]),
        )
        command.set_defaults(parser=command, debug=False)
        for add_options in option_groups:
            add_options(command)
    return parser


def _examples(commands: list[str]) -> str:
    return "\n".join(["examples:", *(f"  pkgbatch {command}".rstrip() for command in commands)])


def _provider_name(name: str) -> str:
    from pkgbatch import providers

    if name not in providers.names():
        raise argparse.ArgumentTypeError(f"{name!r} is not one of {', '.join(providers.names())}")
    return name


def _assignment(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError("write NAME=VALUE")
    return name, value


def _run_name(text: str) -> str:
    if text != "last" and not (text.isascii() and text.isdigit()):
        raise argparse.ArgumentTypeError(f"{text!r} is neither a run's number nor last")
    return text


def _seconds(text: str) -> float:
    with suppress(ValueError):
        if float(text) >= 0:
            return float(text)
    raise argparse.ArgumentTypeError(f"{text!r} is not a number of seconds")
