"""Keeps the answers of a killed transaction in force while the next run finishes it."""

from typing import ContextManager

from pkgbatch.workers.apt.database.dpkg import Database
from pkgbatch.workers.apt.debconf.control_files import Packages
from pkgbatch.workers.apt.debconf.preseeding import Preseeding
from pkgbatch.workers.runtime.unfinished import Promise


def answers_in_force(promise: Promise) -> ContextManager[None]:
    database, answers = Database(), promise.scripts.answers
    packages = Packages(database)
    for package in packages.named(promise.new):
        package.version = ""  # as when the transaction began
    # A script that was cut short may have wiped the password that it is about to read again.
    Preseeding(answers, packages, set(promise.new).intersection(database.broken())).store()
    return Preseeding(answers, packages, promise.moving).in_force()
