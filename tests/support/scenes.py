"""Short runs of states in which the order matters. A random tree interleaves a few of them."""

import shlex
from pathlib import PurePath
from typing import NamedTuple

from containers.managers import manager_for
from tests.support import cast
from tests.support.minion import PID_FILE
from tests.support.sls import declare, installed, run


class Scene(NamedTuple):
    states: dict
    setup: str = ""
    """A script that prepares the host."""
    installed: tuple = ()
    held: tuple = ()
    through_the_manager: bool = False
    """The states meet only in the manager's configuration, which pkgbatch heeds unasked."""


def put(path, text, mode=644):
    """A script."""
    folder = PurePath(path).parent
    return f"mkdir -p {folder}; printf %s {shlex.quote(text)} > {path}; chmod {mode} {path}\n"


def managed(path, contents="ours", **arguments):
    return declare("file.managed", name=path, contents=contents, makedirs=True, **arguments)


def service(name, script):
    """A script. Salt asks for the runlevel, which a container lacks."""
    runlevel = put("/usr/local/bin/runlevel", "#!/bin/sh\necho unknown\n", 755)
    return runlevel + put(f"/etc/init.d/{name}", script, 755)


def _writing(chance, path):
    """A state that changes the file, and the setup that it needs."""
    folder, name = PurePath(path).parent, PurePath(path).name
    original = f"/srv/originals/{folder.name}/{name}"
    there, spare = put(path, "old\n"), put(original, "spare\n")
    link = f"/srv/link-{folder.name}"
    archive = f"/srv/originals/{folder.name}.tar"
    packed = f"{spare}tar -C /srv/originals/{folder.name} --mtime=@0 -cf {archive} {name}"
    unpacking = {"name": str(folder), "source": archive, "enforce_toplevel": False}
    return chance.choice(
        [
            *[(managed(path), "")] * 4,
            (managed(f"{link}/{name}"), f"mkdir -p {folder}; ln -s {folder} {link}"),
            (declare("file.append", name=path, text="ours"), there),
            (declare("file.replace", name=path, pattern="old", repl="ours"), there),
            (declare("file.absent", name=chance.choice([path, str(folder)])), there),
            (declare("file.symlink", name=path, target=original, makedirs=True), spare),
            (declare("file.copy", name=path, source=original, makedirs=True), spare),
            (declare("file.rename", name=f"{original}.old", source=path), there + spare),
            (declare("ini.options_present", name=path, sections={"a": {"b": "c"}}), put(path, "")),
            (declare("archive.extracted", **unpacking), packed),
            (run(f"mkdir -p {folder}; echo ours > {path}"), ""),
        ]
    )


def a_script_reads_what_a_state_writes(chance, provider):
    reader = chance.choice(list(cast.READERS))
    writer, setup = _writing(chance, cast.READERS[reader])
    states = {"settings": writer, reader: installed()}
    common = {"nightjar": "dusk", "osprey": "eyrie"}.get(reader)
    if common and chance.random() < 0.4:
        return Scene(states, setup, (common,))
    return Scene({common: installed(), **states} if common else states, setup)


def a_script_reads_what_a_package_brings(chance, provider):
    bringers = [f.name for f in cast.CAST if f.name.startswith(("gift-", "note-"))]
    bringer = chance.choice(bringers)
    return Scene({bringer: installed(), bringer.partition("-")[2]: installed()})


def a_leaving_version_reads_a_file(chance, provider):
    writer, setup = _writing(chance, "/etc/tower/height.cnf")
    change = declare(chance.choice(["pkg.latest", "pkg.removed"]))
    return Scene({"height": writer, "starling": change}, setup, ("starling=1.0-1",))


def a_trigger_reads_a_file(chance, provider):
    states = {"shelving": managed("/etc/shelving.cnf"), "novel": installed()}
    if chance.random() < 0.5:
        return Scene(states, installed=("librarian",))
    return Scene({"librarian": installed(), **states})


def a_state_meets_a_packages_file(chance, provider):
    owner, path = chance.choice(list(cast.OWNERS.items()))
    folder = str(PurePath(path).parent)
    outer = folder if folder.count("/") < 3 or "share" in folder else str(PurePath(folder).parent)
    state = chance.choice(
        [
            *[managed(path, replace=False)] * 3,
            managed(path, mode="0600"),
            declare("file.managed", name=f"{folder}/ours", contents="no folder is made for it"),
            declare("file.directory", name=outer, clean=True),
            declare("file.directory", name=outer, file_mode=600, recurse=["mode"]),
            declare("file.recurse", name=outer, source="salt://folder", clean=True),
            declare("file.absent", name=outer),
            declare(chance.choice(["file.exists", "file.missing"]), name=path),
            declare("file.append", name=path, text="ours", makedirs=True),
            declare("file.copy", name="/etc/copied", source=path),
            declare("file.managed", name="/etc/copied", source=path),
            declare("file.symlink", name=folder, target="/srv/moved", makedirs=True),
        ]
    )
    setup = put("/srv/salt/folder/ours", "ours\n") + "mkdir /srv/moved"
    return Scene({"meeting": state, owner: installed()}, setup)


def a_state_asks_what_is_installed(chance, provider):
    name, path = chance.choice(list(cast.OWNERS.items()))
    asked = chance.choice([f"salt['pkg.version']('{name}')", f"salt['file.file_exists']('{path}')"])
    gate = chance.choice(["onlyif", "unless"])
    answer = "/etc/answer"
    state = chance.choice(
        [
            *[declare("file.managed", name=answer, source="salt://asks", template="jinja")] * 2,
            managed(answer, check_cmd=f"test -e {path} -a -e"),
            managed(answer, creates=path),
            managed(answer, **{gate: f"test -e {path}"}),
            managed(answer, **{gate: [{"fun": "pkg.version", "args": [name]}]}),
            managed(answer, f"__slot__:salt:pkg.version({name})"),
            declare("test.succeed_with_changes", check_cmd=[f"test -e {path}"]),
            declare("module.run", **{"pkg.version": [name]}),
            run(f"ls {path}"),
        ]
    )
    template = put("/srv/salt/asks", f"found: {{{{ {asked} }}}}\n")
    return Scene({"question": state, name: installed()}, template)


def accounts(chance, provider):
    states = {
        "herder": declare("user.present", **chance.choice([{"uid": 1500}, {"system": True}])),
        "keeper": declare("user.present", system=True),
        "helper": declare(
            "user.present", **{chance.choice(["groups", "optional_groups"]): ["herder"]}
        ),
        "herders": declare("group.present", name="herder", gid=1600),
        "no-herder": declare("user.absent", name="herder"),
        "pen": managed("/etc/pen", **{chance.choice(["user", "group"]): "herder"}),
        "pasture": declare("file.directory", name="/srv/pasture", user="drover"),
    }
    packages = ["yak", "yak", "bongo", "camel", "llama", "okapi", "tapir"]
    names = [*chance.sample(list(states), chance.randint(1, 2)), *chance.sample(packages, 2)]
    chance.shuffle(names)
    return Scene({name: states.get(name, installed()) for name in names})


def a_script_reads_a_variable(chance, provider):
    first, second = chance.sample(["wasp", "hornet"], 2)
    setting = declare("environ.setenv", name="FLAVOUR", value="sweet")
    states = {first: installed(), "flavour": setting, second: installed()}
    return Scene(dict(list(states.items())[chance.randint(0, 1) :]))


def a_script_looks_for_another_package(chance, provider):
    names = ["zserver", f"{chance.choice('abcde')}plugin"]
    return Scene({name: installed() for name in (names if chance.random() < 0.6 else names[::-1])})


def the_managers_configuration_changes(chance, provider):
    vendor_path, vendor = cast.source(provider, "vendor")
    repository = {"name": vendor.strip(), "file": vendor_path}
    if provider != "apt":
        repository = {"name": "vendor", "baseurl": "file:///own/rpm/vendor", "humanname": "vendor"}
    offered = chance.choice(["mango", "quince"])
    change, affected = chance.choice(
        [
            *[(installed(name="basil"), offered), (installed(name="chive"), "mango")] * 2,
            (installed(name="dill"), offered),
            (installed(name="fenugreek"), "gourd"),
            (managed(vendor_path, vendor), offered),
            (managed(*cast.pin(provider)), "mango"),
            (declare("pkgrepo.managed", **repository), offered),
        ]
    )
    function = chance.choice(["pkg.installed", "pkg.installed", "pkg.latest"])
    later = declare(function, **chance.choice([{}, {"refresh": True}]))
    return Scene({"configuration": change, affected: later}, through_the_manager=True)


def mirror_service(provider):
    """A script for a host whose repository is skipped until the service `depot` runs."""
    start = "/opt/pkgbatch/bin/python /harness/mirror.py /own >/dev/null 2>&1; touch /run/depot.up"
    lenient = "echo skip_if_unavailable=1 >> /etc/yum.repos.d/depot.repo"
    if provider == "apt":
        lenient = """echo 'Acquire::Retries "0";' > /etc/apt/apt.conf.d/impatient"""
    adding = manager_for(provider).add_repository("depot", "http://127.0.0.1:8080")
    return (
        service("depot", cast.init_script(start, "test -e /run/depot.up")) + f"{adding}\n{lenient}"
    )


def a_service_is_the_mirror(chance, provider):
    papaya = installed(refresh=True) if provider == "apt" else installed()
    return Scene({"depot": declare("service.running"), "papaya": papaya}, mirror_service(provider))


def a_package_meets_a_service(chance, provider):
    name, package = chance.choice([("holt", "otter"), ("beacon", "seal"), ("beacon", "walrus")])
    states = {name: declare("service.running"), package: installed()}
    return Scene(states, service("beacon", cast.flag_service("beacon")))


def wheel_at_hand():
    """A script. It also makes the folder of the packaged module part of the same Python."""
    contents = {
        "METADATA": "Metadata-Version: 2.1\nName: ladle\nVersion: 2.0\n",
        "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        "RECORD": "",
    }
    setup = "".join(put(f"/srv/wheels/ladle-2.0.dist-info/{k}", v) for k, v in contents.items())
    return f"""{setup}
        cd /srv/wheels; touch -d 2020-01-01 * */*
        python3 -m zipfile -c ladle-2.0-py3-none-any.whl ladle-2.0.dist-info
        cd /opt/pkgbatch/lib/*/site-packages; echo {cast.MODULES} > system.pth; cd /
    """


def pip_installed(**arguments):
    offline = {"bin_env": "/opt/pkgbatch", "no_index": True, "find_links": "/srv/wheels"}
    return declare("pip.installed", **offline, **arguments)


def pip_and_a_package_bring_one_module(chance, provider):
    return Scene({"ladle": pip_installed(), "kitchen": installed()}, wheel_at_hand())


NOT_THE_BEST = "sed -i '/^best=/d' /etc/dnf/dnf.conf; echo best=False >> /etc/dnf/dnf.conf"


def the_newest_version_cannot_be_installed(chance, provider):
    if provider == "apt":  # it has no such setting
        return pip_and_a_package_bring_one_module(chance, provider)
    return Scene(
        {"shaky": declare(chance.choice(["pkg.installed"] * 2 + ["pkg.latest"]))}, NOT_THE_BEST
    )


def a_script_fails(chance, cleanly):
    """`cleanly` leaves no package half installed."""
    hooks = ["pre"] if cleanly else ["pre", "post", "post"]
    name = f"{chance.choice(hooks)}-{chance.choice(['always', 'once'])}"
    wanted = chance.choice([name, name, f"needs-{name}"])
    rescue = declare("test.succeed_with_changes", onfail=["failing"])
    return Scene({"failing": installed(name=name if cleanly else wanted), "rescue": rescue})


KILL = f"pkill -KILL --pidfile {PID_FILE}"


def reboot_service():
    """A script. The service kills the run that first starts it."""
    return service("restart", cast.init_script(f"touch /run/booted; {KILL}", "test -e /run/booted"))


# Each group has files and packages of its own, so a tree takes at most one scene from it.
GROUPS = [
    [a_script_reads_what_a_state_writes] * 3 + [a_script_reads_what_a_package_brings],
    [a_state_meets_a_packages_file] * 3 + [a_state_asks_what_is_installed] * 2,
    [the_managers_configuration_changes],
    [accounts],
    [a_script_looks_for_another_package],
    [a_script_reads_a_variable, a_leaving_version_reads_a_file, a_trigger_reads_a_file],
    [a_service_is_the_mirror, a_package_meets_a_service],
    [pip_and_a_package_bring_one_module, the_newest_version_cannot_be_installed],
]
WEIGHTS = [8, 8, 3, 2, 2, 3, 2, 1]
