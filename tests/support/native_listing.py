"""What the native tools list as upgrades, beside what `pkgbatch list` does."""

import json
import re


def native_upgrades(host, *options):
    """Maps each key to its new version. dnf also lists the packages that replace others."""
    if host.apt:
        listed = host.sh("apt list --upgradable")
        rows = re.findall(r"^([^/\s]+)/\S+ (\S+) (\S+) \[upgradable", listed, re.MULTILINE)
        return {name + ":i386" * (arch == "i386"): version for name, version, arch in rows}
    done = host.run(f"COLUMNS=300 {host.provider} check-update {' '.join(options)}")
    assert done.code in (0, 100), done
    rows = re.findall(r"^(\S+)\.(\w+)\s+(\S*\d\S*)\s+\S+ *$", done.out, re.MULTILINE)
    return {name + ".i686" * (arch == "i686"): v.removeprefix("0:") for name, arch, v in rows}


def listed(host, *words, user=""):
    """Returns the rows of `pkgbatch list --json` by name."""
    as_user = (
        f"setpriv --reuid={user} --regid=65534 --clear-groups env HOME=/nowhere" if user else ""
    )
    out = host.sh(f"{as_user} pkgbatch list --json --provider {host.provider} {' '.join(words)}")
    return {row["name"]: row for row in json.loads(out)}


def candidates(rows):
    return {name: row["candidate"] for name, row in rows.items()}
