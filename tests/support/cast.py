"""Packages that affect other states, or are affected by them. Their names give nothing away.

They are published apart from the catalogue, so that a change here rebuilds no image.
"""

from containers.managers import manager_for
from containers.packages import Fixture


def package(name, version="1.0-1", repo="own", scripts=(), **details):
    """Each script keeps its count and its output in its own files, since a shared one is a tie."""

    def noted(hook, body):
        stem = f"/var/log/{name}-{hook.split()[0]}"
        return f"echo ran >> {stem}.runs\nexec > {stem}.out 2>&1\n{body}\nexit 0"

    scripts = {hook: noted(hook, body) for hook, body in dict(scripts).items()}
    return Fixture(name, version, repo, scripts=scripts, **details)


def running(name, script, **details):
    return package(name, scripts={"post": script}, **details)


def init_script(start, status):
    return f'#!/bin/sh\ncase "$1" in start) {start};; status) {status};; esac\n'


def flag_service(name):
    return init_script(f"touch /run/{name}.up", f"test -e /run/{name}.up")


def source(provider, repo):
    """The path and the text of the file that adds one of these repositories."""
    if provider == "apt":
        line = f"deb [signed-by=/fixtures/key.asc] file:///own/apt/{repo} ./\n"
        return f"/etc/apt/sources.list.d/{repo}.list", line
    return (
        f"/etc/yum.repos.d/{repo}.repo",
        f"[{repo}]\nbaseurl=file:///own/rpm/{repo}\ngpgcheck=1\n",
    )


def pin(provider):
    """The path and the text of a file that keeps mango at its first version."""
    if provider == "apt":
        text = "Package: mango\nPin: version 1.0-1\nPin-Priority: 900\n"
        return "/etc/apt/preferences.d/site", text
    path, text = source(provider, "attic")
    return path, f"{text}priority=1\n"


def _configuring(family):
    provider = "apt" if family == "apt" else "dnf"
    lean = {
        "apt": """echo 'APT::Install-Recommends "false";' > /etc/apt/apt.conf.d/lean""",
        "rpm": "echo install_weak_deps=False >> /etc/dnf/dnf.conf",
    }
    return [
        package("basil", only=family, files=dict([source(provider, "vendor")])),
        package("chive", only=family, files=dict([pin(provider)])),
        running("dill", manager_for(provider).add_repository("vendor", "file:///own"), only=family),
        running("fenugreek", lean[family], only=family),
    ]


READERS = {
    "heron": "/etc/site/tuning.cnf",
    "ibis": "/etc/gate/licence",
    "jay": "/etc/orchard/rows.cnf",
    "kite": "/etc/quarry/depth.cnf",
    "lark": "/etc/choir/parts.d/alto.cnf",
    "martin": "/etc/eaves/nest.cnf",
    "nightjar": "/etc/heath/hours.cnf",
    "osprey": "/etc/loch/conf.d/site.cnf",
    "petrel": "/srv/shore/tides",
    "quail": "/etc/hedge/width.cnf",
    "rook": "/etc/hedge/width.cnf",
}
"""The file that a script reads when the package is installed."""
_READERS = [
    running("heron", "cat /etc/site/tuning.cnf"),
    package("ibis", scripts={"pre": "cat /etc/gate/licence"}),
    running("jay", 'base=/etc/orchard\ncat "$base/rows.cnf"'),
    running("kite", "site=quarry\ncat /etc/$site/depth.cnf"),
    running("lark", "cat /etc/choir/*.d/*.cnf"),
    running(
        "martin",
        "sh /usr/lib/martin/setup",
        files={"/usr/lib/martin/setup": "cat /etc/eaves/nest.cnf\n"},
    ),
    running("nightjar", "sh /usr/lib/dusk/setup", requires="dusk"),
    package("dusk", files={"/usr/lib/dusk/setup": "cat /etc/heath/hours.cnf\n"}),
    # As with MariaDB, only a file of another package says where the settings are.
    running("osprey", "cat $(sed -n 's/^!includedir //p' /etc/eyrie.cnf)/*", requires="eyrie"),
    package("eyrie", files={"/etc/eyrie.cnf": "!includedir /etc/loch/conf.d\n"}),
    running("petrel", "cd /srv && cat shore/tides"),
    package("quail", requires="covey"),
    package("rook", recommends="covey"),
    running("covey", "cat /etc/hedge/width.cnf"),
    package("starling", scripts={"preun": "cat /etc/tower/height.cnf"}),
    package("starling", "2.0-1"),
    *(package(f"gift-{name}", files={path: "shipped\n"}) for name, path in READERS.items()),
    *(
        running(f"note-{name}", f"mkdir -p {READERS[name].rpartition('/')[0]}; {writing}")
        for name, writing in {
            "heron": "echo noted > /etc/site/tuning.cnf",
            "jay": "echo noted | tee /etc/orchard/rows.cnf",
            "lark": "cd /etc/choir/parts.d; echo noted > alto.cnf",
        }.items()
    ),
]

OWNERS = {
    "birch": "/etc/grove/main.cnf",
    "cedar": "/srv/www/index.html",
    "elm": "/etc/avenue/keys/host.cnf",
    "fir": "/usr/share/lumber/sizes",
}
"""The file that the package brings, in a new folder."""
_OWNERS = [
    *(package(name, files={OWNERS[name]: "shipped\n"}) for name in ("birch", "cedar", "fir")),
    # As with sshd, the file is in no list, and the script makes it unless it is there.
    running(
        "elm",
        "mkdir -p /etc/avenue/keys\nfile=/etc/avenue/keys/host.cnf\n"
        "[ -e $file ] || echo shipped > $file",
    ),
]

_ACCOUNTS = [
    running("yak", "getent passwd herder || useradd --system herder"),
    running(
        "bongo",
        "sh /usr/lib/bongo/setup",
        files={"/usr/lib/bongo/setup": "id drover || useradd --system drover\n"},
    ),
    running("camel", "groupadd --force --system herder"),
    running("llama", "id herder"),
    running("okapi", "grep ^herder: /etc/passwd"),
    running("tapir", "mkdir -p /var/lib/tapir; chown herder /var/lib/tapir"),
]

_NEIGHBOURS = [
    running(
        "zserver",
        "chmod +x /usr/bin/zctl; mkdir -p /var/lib/hub; echo first >> /var/lib/hub/members",
        files={"/usr/bin/zctl": "#!/bin/sh\necho registered\n", "/usr/share/hub/api": "1\n"},
    ),
    running("aplugin", "if [ -e /usr/share/hub/api ]; then echo registered; fi"),
    running("bplugin", "if command -v zctl; then zctl; fi"),
    running("cplugin", "[ ! -d /var/lib/hub ] || echo second >> /var/lib/hub/members"),
    running("dplugin", "dpkg-query -W -f '${Status}' zserver", only="apt"),
    running("dplugin", "ls /usr/share/fixtures/zserver-*", only="rpm"),
    package("eplugin", scripts={"pre": "ls /usr/share/hub"}),
]

_INDEXING = "cat /etc/shelving.cnf; ls /usr/share/shelf"
_TRIGGERS = [
    running("librarian", _INDEXING, only="apt", control={"triggers": "interest /usr/share/shelf"}),
    package("librarian", only="rpm", scripts={"transfiletriggerin -- /usr/share/shelf": _INDEXING}),
    package("novel", files={"/usr/share/shelf/novel": ""}),
]

_SERVICES = [
    running("otter", "chmod +x /etc/init.d/holt", files={"/etc/init.d/holt": flag_service("holt")}),
    running("seal", "service beacon status; echo $?"),
    running("walrus", "service beacon start"),
]

FAILING = {
    f"{hook}-{how}": package(f"{hook}-{how}", scripts={hook: script})
    for hook in ("pre", "post")
    for how, script in {
        "always": "exit 1",
        "once": f"if mkdir /var/lib/{hook}-once; then exit 1; fi",
    }.items()
}

MODULES = "/usr/share/python-modules"
_DISTRIBUTION = "Metadata-Version: 2.1\nName: ladle\nVersion: 1.0\n"

PLAIN = ["agate", "beryl", "coral", "feldspar", "garnet", "jade", "onyx", "opal"]
"""With no script, and no file that anything else names."""
PRIVATE = ["pearl", "quartz", "rutile", "topaz"]
"""With a script and a configuration file, which concern no other package."""

CAST = [
    *(*_READERS, *_OWNERS, *_ACCOUNTS, *_NEIGHBOURS, *_TRIGGERS, *_SERVICES),
    *(*_configuring("apt"), *_configuring("rpm")),
    *(package("mango", version) for version in ("1.0-1", "2.0-1")),
    package("mango", repo="attic"),
    package("mango", "3.0-1", repo="vendor"),
    package("quince", repo="vendor"),
    package("gourd", recommends="lime"),
    package("lime"),
    package("papaya"),
    package("papaya", "2.0-1", repo="depot"),
    running("wasp", 'echo "$FLAVOUR"'),
    running("hornet", "sh /usr/lib/hornet/setup", files={"/usr/lib/hornet/setup": "echo $FLAVOUR"}),
    package("kitchen", files={f"{MODULES}/ladle-1.0.dist-info/METADATA": _DISTRIBUTION}),
    *FAILING.values(),
    *(package(f"needs-{name}", requires=name) for name in FAILING),
    *map(package, PLAIN),
    *(
        running(name, f"cat /etc/{name}/main.cnf", files={f"/etc/{name}/main.cnf": "shipped\n"})
        for name in PRIVATE
    ),
]
