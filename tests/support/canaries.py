"""A host on which secrets are planted, and everything that could show one is searched."""

import json
import re
import shutil
from functools import cache
from pathlib import Path
from typing import NamedTuple

from containers.images import CACHE, digest, exclusively
from containers.packages import Fixture
from containers.podman import call
from tests.support.canary.inside import SERVER, names_in, secret

PRIVATE = "/root/private"
"""The test's inputs. Scripts print them, but for `apart/`, which not every run is told of."""
MEANWHILE = "while a script ran: "
REPOSITORIES = ("one", "two", "three", "four", "five", "six")
_INSIDE = "/opt/pkgbatch/bin/python /canary/inside.py"


def _blabbers(name, code, repo="one"):
    script = f"""
        if [ -n "$DPKG_MAINTSCRIPT_NAME" ]; then
            . /usr/share/debconf/confmodule; db_get {name}/unlock
        fi
        RET="$RET" /canary/blab >&2; exit {code}
    """
    templates = f"Template: {name}/unlock\nType: password\nDescription: its name tells nothing"
    # With /bin/sh, a lock would need the host's own bash, whose repository the tests have removed.
    shell = "/canary/sh"
    return (
        Fixture(
            name, repo=repo, only="apt", scripts={"post": script}, control={"templates": templates}
        ),
        Fixture(name, repo=repo, only="rpm", scripts={f"post -p {shell}": script}, provides=shell),
    )


FIXTURES = (
    *(Fixture(f"from-{name}", repo=name) for name in REPOSITORIES),
    *(Fixture(f"by-{guard}", repo="loose") for guard in ("path", "query", "login")),
    *_blabbers("blabber", 0),
    *_blabbers("failing-blabber", 1),
    *_blabbers("failing-blabber", 1, "loose"),
)


class Finding(NamedTuple):
    secret: str
    place: str
    how: str


@cache
def tools():
    """The options of a container that has them as /canary."""
    source = Path(__file__).with_name("canary")
    contents = [path.read_bytes() for path in sorted(source.iterdir()) if path.is_file()]
    folder = CACHE / f"canary-{digest(contents)}"
    with exclusively(str(folder)):
        if not (folder / "spy.so").exists():
            shutil.copytree(source, folder, dirs_exist_ok=True)
            call("cc", "-shared", "-fPIC", "-w", "-o", folder / "spy.so", folder / "spy.c")
    return {"fixtures": FIXTURES, "options": [f"--volume={folder}:/canary:ro"]}


def url(guard, name, path):
    """With the secret `name` wherever the vendor wants it."""
    userinfo = {"login": f"deploy:{secret(name)}@", "token": f"{secret(name)}@"}.get(guard, "")
    query = f"?auth={secret(name)}" if guard == "query" else ""
    folder = secret(name) if guard == "path" else name
    return f"http://{userinfo}{SERVER}/{guard}/{folder}/{path}{query}"


def repository(name, root, **login):
    """`root` is a `url` of the path {}."""
    apt = {"uris": root.format(f"apt/{name}"), "suites": "./", **login}
    rpm = {"baseurl": root.format(f"rpm/{name}"), **login}
    return {"id": name, "repository": {"apt": apt, "rpm": rpm, "key": "/own/key.asc"}}


class Watch:
    """From now on it notes every program's arguments, and syslog."""

    def __init__(self, host):
        self.host = host
        self._printed = set()
        host.sh(f"""
            mkdir -m 700 {PRIVATE}; mkdir /spy; touch /spy/start /spy/arguments /spy/meanwhile
            chmod 666 /spy/arguments; {_INSIDE} serve; echo /canary/spy.so > /etc/ld.so.preload
        """)

    def keep(self, name, contents):
        text = contents if isinstance(contents, str) else json.dumps(contents, indent=1)
        self.host.write(f"{PRIVATE}/{name}", text)
        return f"{PRIVATE}/{name}"

    def run(self, command):
        """The variables of the file `variables` are set for it."""
        variables = f"{PRIVATE}/variables"
        done = self.host.run(f"[ -e {variables} ] && . {variables}; {command}", timeout=400)
        assert not re.search(r'File ".*/pkgbatch/', done.out + done.err), done
        for line in (done.out + done.err).splitlines():
            shown = re.sub(r"cnry[a-z]+9z", "SECRET", line.strip())[:200]
            self._printed.update(Finding(n, command, shown) for n in names_in(line.encode()))
        return done

    def findings(self):
        """Every sight of a secret outside the test's inputs."""
        searches = {"": f"{_INSIDE} search / /run /dev/shm", MEANWHILE: "cat /spy/meanwhile"}
        found = {
            Finding(name, when + place, how)
            for when, command in searches.items()
            for name, place, how in map(json.loads, self.host.sh(command).splitlines())
            if not place.startswith(f"{PRIVATE}/")
        }
        return self._printed | found

    def assert_no_leaks(self, holders):
        leaks = self.leaks(holders)
        assert not leaks, "\n".join(map(str, leaks))

    def leaks(self, holders):
        """`holders` maps a pattern of files to the secrets that a program needs there."""
        return sorted(
            finding
            for finding in self.findings()
            if finding.how != "private"
            or not any(
                re.fullmatch(f"({MEANWHILE})?{pattern}", finding.place) and finding.secret in names
                for pattern, names in holders.items()
            )
        )
