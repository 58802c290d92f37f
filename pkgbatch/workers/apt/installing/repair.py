"""This module finishes what a killed or failed transaction left, and judges by dpkg's database."""

import os
import subprocess
import tempfile
from contextlib import ExitStack, suppress
from typing import IO, List, Sequence, Set, Union

import apt_pkg

from pkgbatch.protocol import scrubber
from pkgbatch.protocol.records import Fault
from pkgbatch.workers.apt.database.dpkg import DpkgDatabase, admin_path
from pkgbatch.workers.apt.installing import services
from pkgbatch.workers.apt.installing.transcript import TerminalLog
from pkgbatch.workers.replies import OUTPUT_LIMIT, WorkerError
from pkgbatch.workers.runtime.unfinished import Promise

_SETTLED = ("installed", "config-files", "not-installed")


def still_due(promise: Promise) -> Promise:
    """Drops the promise's `env` if the admin has finished its packages, so no other gets it."""
    scripts = promise.scripts
    status = DpkgDatabase().status
    if all(status.get(key, "not-installed") in _SETTLED for key in promise.moving):
        scripts = scripts._replace(env=())
    if services.are_held_back():
        scripts = scripts._replace(start_services=False)
    return promise._replace(scripts=scripts)


def repair(promise: Promise) -> List[Fault]:
    """Finishes a killed transaction, and returns a fault if one of its scripts fails again."""
    with ExitStack() as stack:
        if promise.scripts.answers:
            from pkgbatch.workers.apt.debconf.preseeding import answers_in_force

            with suppress(WorkerError):  # debconf itself may be among the unfinished packages.
                stack.enter_context(answers_in_force(promise))
        output = stack.enter_context(tempfile.TemporaryFile())  # A daemon could hold a pipe.
        _finish(output)
        said = _logged(output)
    status = DpkgDatabase().status
    failed = [key for key in promise.moving if status.get(key) == "half-configured"]
    message = f"the script of {', '.join(failed)} was cut short, and failed when it was run again"
    return [Fault("script", failed, f"{message}: {said}")] if failed else []


def _finish(output: IO[bytes]) -> None:
    _dpkg("--configure", "--pending", output=output)
    left = DpkgDatabase()
    if left.broken():  # dpkg alone cannot fetch what is missing, nor unpack anything again.
        options = ["--fix-broken", "--no-remove", "--reinstall", "--yes", "-oDebug::NoLocking=1"]
        options.append("-oDir::Log::Terminal=")  # apt-get would log the scripts' output unmasked.
        options += [f"-oDPkg::Options::={o}" for o in apt_pkg.config.value_list("DPkg::Options")]
        command = ["apt-get", "install", *options, "--", *left.half_unpacked()]
        subprocess.call(command, stdout=output, stderr=output)


def _logged(output: IO[bytes]) -> str:
    """Copies the output to term.log with secrets masked, and returns its end."""
    log = TerminalLog()
    end = scrubber.Tail(scrubber.known, OUTPUT_LIMIT)
    output.seek(0)
    log.begin()
    for chunk in iter(lambda: output.read(scrubber.CHUNK), b""):
        log.write(end.feed(chunk))
    log.write(end.finish())
    log.end()
    return end.text().strip()


def salvage(new: List[str], unwanted: List[str], leave_unconfigured: Sequence[str]) -> List[str]:
    """Configures what a failed commit left, takes back new packages, and lists the broken ones."""
    _take_back(set(unwanted).intersection(new))
    # A half-configured package had its turn: its script is not run a second time.
    waiting = [name for name, status in DpkgDatabase().status.items() if status == "unpacked"]
    _dpkg_each("--configure", [name for name in waiting if name not in leave_unconfigured])
    _take_back(set(DpkgDatabase().broken()).intersection(new))
    _dpkg("--triggers-only", "--pending")
    return DpkgDatabase().broken()


def _take_back(packages: Set[str]) -> None:
    """Removes those without a removal script, which might delete data older than the package."""
    harmless = [key for key in sorted(packages) if not _has_removal_script(key)]
    _dpkg_each("--remove", harmless, "--force-remove-reinstreq")


def _has_removal_script(key: str) -> bool:
    names = (key, key.partition(":")[0], f"{key}:{apt_pkg.config['APT::Architecture']}")
    scripts = (f"info/{name}.{script}" for name in names for script in ("prerm", "postrm"))
    return any(os.path.exists(admin_path(script)) for script in scripts)


def _dpkg_each(action: str, names: Sequence[str], *options: str) -> None:
    # dpkg finds a bare name ambiguous when two architectures of it are there.
    if names:
        known = DpkgDatabase().keys_by_name
        native = apt_pkg.config["APT::Architecture"]
        exact = [f"{name}:{native}" if len(known.get(name, ())) > 1 else name for name in names]
        _dpkg(*options, action, "--", *exact)


def _dpkg(*arguments: str, output: Union[int, IO[bytes]] = subprocess.DEVNULL) -> None:
    command = ["dpkg", *apt_pkg.config.value_list("DPkg::Options"), *arguments]
    subprocess.call(command, stdout=output, stderr=output)
