"""Invents advisories, since CentOS Stream publishes none and RHEL does."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from xml.etree.ElementTree import Element, SubElement, tostring

from containers.stream9.distribution import newest
from containers.stream9.metadata import Package

# By source package, or by module.
_KINDS = {
    **dict.fromkeys(("curl", "glibc", "kernel", "openssh", "openssl", "sudo"), "security"),
    **dict.fromkeys(("nginx", "nodejs"), "security"),
    **dict.fromkeys(("bash", "chrony", "tzdata"), "bugfix"),
}


def updateinfo(packages: Sequence[Package]) -> str:
    """Each build of a module above has an advisory, and so has the newest build of a source."""
    builds = defaultdict(list)
    modular = [package for package in packages if package.module]
    for package in modular + newest(package for package in packages if not package.module):
        subject = package.module or package.source
        if subject.split(":")[0] in _KINDS:
            builds[subject].append(package)
    updates = Element("updates")
    updates.extend(_advisory(subject, fixed) for subject, fixed in builds.items())
    return tostring(updates, encoding="unicode")


def _advisory(subject: str, fixed: Sequence[Package]) -> Element:
    kind = _KINDS[subject.split(":")[0]]
    update = Element("update", {"type": kind, "status": "final", "from": "tests", "version": "1"})
    SubElement(update, "id").text = f"FIX-{subject}"
    SubElement(update, "title").text = f"An update of {subject}"
    SubElement(update, "issued", date="2025-01-15 00:00:00")
    collection = SubElement(SubElement(update, "pkglist"), "collection")
    if fixed[0].module:
        label = dict(zip(("name", "stream", "version", "context"), subject.split(":")))
        SubElement(collection, "module", label, arch="x86_64")
    for package in fixed:
        version = dict(zip(("epoch", "version", "release"), map(str, package.version)))
        entry = SubElement(collection, "package", version, name=package.name, arch=package.arch)
        SubElement(entry, "filename").text = package.filename
    return update
