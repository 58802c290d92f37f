"""What dnf 4 makes of a URL."""

import os
import shutil
from typing import Any, List

import libdnf.conf

from pkgbatch.workers.replies import WorkerError
from pkgbatch.workers.rpm.dnf4 import logs


def fetch(base: Any, url: str, folder: str) -> str:
    path = os.path.join(folder, "download")
    logs.stop_librepo()
    try:
        with base.urlopen(url, mode="w+b") as source, open(path, "wb") as copy:
            shutil.copyfileobj(source, copy)
    except OSError as error:
        raise WorkerError(f"cannot download {url}: {error}", "download") from None
    return path


def expand(base: Any, text: str) -> str:
    return str(libdnf.conf.ConfigParser.substitute(text, base.conf.substitutions))


def locations(package: Any) -> List[str]:
    repo = package.repo
    mirrors = [package.baseurl] if package.baseurl else [*repo.baseurl, *repo._repo.getMirrors()]
    return [
        f"{folder.rstrip('/')}/{package.location.lstrip('/')}{mark}{query}"
        for folder, mark, query in (mirror.partition("?") for mirror in mirrors)
    ]
