"""What dnf5 makes of a URL."""

import os
from typing import Any

import libdnf5

from pkgbatch.workers.replies import WorkerError
from pkgbatch.workers.rpm.dnf5 import configuration
from pkgbatch.workers.rpm.dnf5.callbacks import Downloads


def fetch(url: str, folder: str) -> str:
    path = os.path.join(folder, "download")
    base, downloads = configuration.quiet_base(), Downloads()
    base.set_download_callbacks(libdnf5.repo.DownloadCallbacksUniquePtr(downloads))
    downloader = libdnf5.repo.FileDownloader(base)
    downloader.set_resume(False)
    downloader.add(url, path)
    try:
        downloader.download()
    except Exception as error:  # its type differs by release, and only a callback hears the cause
        cause = next(iter(downloads.failures.values()), error)
        raise WorkerError(f"cannot download {url}: {cause}", "download") from None
    return path


def setting(config: Any, name: str) -> Any:
    option = getattr(config, f"get_{name}_option")()
    return None if option.empty() else option.get_value()
