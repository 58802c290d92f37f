"""Types a page's commands into a terminal of 80 columns, and compares what it then shows."""

import re
import shlex
from typing import NamedTuple

import pyte

_BLOCK = re.compile(r"^```(.*)\n((?s:.*?))^```", re.MULTILINE)
# These change with the archive and the clock: versions, sizes, dates, ages and dependencies.
_PASSING = re.compile(
    r"[\d.]+ [kM]B|\d+[.:-]\d[\w.+:~-]*|(?:\d+|under a) (?:minute|hour|day)s?|\d+ dependenc\w+"
    r"|\d+ packages|\+\d+"
)


class Typed(NamedTuple):
    command: str
    shown: str
    """`...` stands for any text."""


def session_of(page):
    """A plan that starts with `# NAME` is saved. A `text` block is the end of an `sh` block's."""
    blocks = _BLOCK.findall(page.read_text())
    for (kind, text), (following, output) in zip(blocks, [*blocks[1:], ("", "")]):
        if kind == "sh":
            yield Typed(text.strip(), f"...\n{output}" if following == "text" else "")
        elif kind == "console":
            for entry in re.split(r"^\$ ", text, flags=re.MULTILINE)[1:]:
                yield Typed(*entry.split("\n", 1))
        elif kind == "yaml plan" and (name := re.match(r"# (\S+)\n", text)):
            yield Typed(f"printf %s {shlex.quote(text)} > {name[1]}", "")


def script_for(commands, user, folder):
    """Returns a script that types each command as this user, and marks where its output ends."""
    as_user = (
        f"setpriv --reuid={user} --regid={user} --init-groups env HOME=/home/{user} TERM=xterm"
    )
    # At the end of its input, `script` would type a character, which the terminal might echo.
    lines = [f"cd {folder}", "rm -f /keyboard; mkfifo /keyboard; exec 9<>/keyboard"]
    for command in commands:
        typed = shlex.quote(f"stty cols 80; PATH=/usr/local/bin:/usr/bin:/bin; {command}")
        lines.append(f"code=0; {as_user} script -qec {typed} /dev/null <&9 >/screen || code=$?")
        lines.append(r"tr '\r' '\037' </screen")  # A bare return would be read as a newline.
        lines.append(r"printf '\036%s\036' $code")
    return "\n".join(lines)


def screens(printed):
    """Yields the screen and the exit code of each command of a `script_for`."""
    parts = printed.split("\x1e")
    for output, code in zip(parts[0::2], parts[1::2]):
        screen = pyte.Screen(80, 2000)
        pyte.Stream(screen).feed(output.replace("\x1f", "\r"))
        yield screen, int(code)


def text_of(screen):
    return "\n".join(line.rstrip() for line in screen.display).strip("\n")


def agrees(documented, actual):
    """Lines may break in other places, since the versions differ in length."""
    expected, shown = (
        " ".join(_PASSING.sub("N", " ".join(text.split())).split()) for text in (documented, actual)
    )
    pattern = ".*".join(re.escape(part.strip()) for part in expected.split("..."))
    return bool(re.fullmatch(pattern, shown))
