"""The command line's grammar."""

from __future__ import annotations

import argparse
from typing import NoReturn

from pkgbatch import __version__
from pkgbatch.text import printable

_EXIT_CODES = (
    "exit codes: 0 nothing failed, 1 a state failed or was blocked, "
    "2 invalid plan or usage, 3 could not start"
)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        super().error(printable(message))


def parse(argv: list[str] | None) -> argparse.Namespace:
    parser = _Parser(
        prog="pkgbatch",
        description="Run package states in the fewest native transactions.",
        epilog=_EXIT_CODES,
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"pkgbatch {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)

    install = command("install", "carry out a plan")
    _add_sources(install)
    _add_provider(install)
    _add_install_options(install)

    plan = command("plan", "show the batches, and why they are apart; needs no manager and no root")
    _add_sources(plan)
    shape = plan.add_mutually_exclusive_group()
    shape.add_argument("--format", choices=("text", "json", "dot", "mermaid"), default="text")
    shape.add_argument(
        "--json", dest="format", action="store_const", const="json", help="--format json"
    )
    plan.add_argument(
        "--why", metavar="PACKAGE", help="show which files and lines ask for a package"
    )

    _add_sources(command("validate", "check a plan"))
    command("schema", "print the JSON Schema of plan files")
    _add_provider(command("doctor", "check that this host can run plans"))

    arguments = parser.parse_args(argv)
    if "plan" in arguments:
        _check_sources(arguments, commands.choices[arguments.command])
    return arguments


def _add_sources(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--plan",
        action="append",
        default=[],
        metavar="FILE",
        help="a JSON or YAML plan, or - for standard input; repeat it to merge layers",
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


def _check_sources(arguments: argparse.Namespace, parser: argparse.ArgumentParser) -> None:
    if not arguments.plan and arguments.tree is None:
        parser.error("give --plan FILE or --tree DIR")
    if arguments.env and arguments.tree is None:
        parser.error("--env needs --tree")
    if arguments.tree == "" or "" in arguments.plan:
        parser.error("a path must not be empty")
    if getattr(arguments, "why", None) and arguments.format in ("dot", "mermaid"):
        parser.error("--why answers in text or json")


def _add_provider(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--provider",
        type=_provider,
        metavar="NAME",
        help="apt, dnf, dnf5, yum or an installed plugin (default: the distribution's own)",
    )


def _add_install_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--json", action="store_true", help="print the report, and only that, as JSON"
    )
    parser.add_argument("--dry-run", action="store_true", help="change nothing; needs no root")
    parser.add_argument(
        "--lock-timeout",
        type=_seconds,
        default=300,
        metavar="SECONDS",
        help="how long to wait for other package managers, in all (default: 300)",
    )
    parser.add_argument(
        "--refresh",
        choices=("auto", "always", "never"),
        default="auto",
        help="when to refresh repository metadata (default: auto)",
    )
    parser.add_argument(
        "--bootstrap", action="store_true", help="install the manager's bindings if missing"
    )
    parser.add_argument(
        "--no-prefetch",
        dest="prefetch",
        action="store_false",
        help="do not download for later batches while one installs",
    )


def _provider(name: str) -> str:
    from pkgbatch import providers

    if name not in providers.names():
        raise argparse.ArgumentTypeError(f"{name!r} is not one of {', '.join(providers.names())}")
    return name


def _seconds(text: str) -> float:
    try:
        if float(text) >= 0:
            return float(text)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{text!r} is not a number of seconds")
