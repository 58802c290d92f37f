"""This module finds the running kernel, and tells whether a newer one came since the boot."""

import glob
import os

from pkgbatch.workers.runtime import system

MYPY = False
if MYPY:
    from typing import Iterable, List

_KERNEL_FILES = ("/boot/vmlinuz-%s", "/boot/vmlinux-%s") + tuple(
    root + "/modules/%s/" + name for root in ("/lib", "/usr/lib") for name in ("vmlinuz", "kernel")
)
_KERNEL_IMAGES = ("/boot/vmlinu[xz]-*", "/lib/modules/*/vmlinu[xz]")


def kernel_files():
    # type: () -> List[str]
    """Returns each path under which a package may list the running kernel or its modules."""
    release = os.uname()[2]
    return list(filter(os.path.lexists, (form % release for form in _KERNEL_FILES)))


def kept_kernel_note(packages):
    # type: (Iterable[str]) -> str
    names = ", ".join(sorted(packages))
    return "kept %s: a pattern never takes the running kernel" % names if names else ""


def boot_time():
    # type: () -> float
    """Returns the time at which process 1 started, by today's clock.

    The date of /proc/1 will not do. It is 1970 on a host without a battery, and it moves whenever
    the kernel drops that entry from its cache.
    """
    kernel = _fields("/proc/stat")
    process = _fields("/proc/1/stat")
    if "btime" not in kernel:  # A chroot without /proc never boots.
        return float("inf")
    ticks = int(process[19]) if process else 0  # `hidepid` shows process 1 only to root.
    return int(kernel[kernel.index("btime") + 1]) + ticks / float(os.sysconf("SC_CLK_TCK"))


def _fields(path):
    # type: (str) -> List[str]
    """Returns the words of a file in /proc. For a process, it skips up to the end of its name."""
    return system.contents_of(path).decode("latin-1").rpartition(")")[2].split()


def has_new_kernel_image():
    # type: () -> bool
    """Says whether an image came since the boot. It reads ctime, as mtime is the build's date."""
    images = (path for pattern in _KERNEL_IMAGES for path in glob.glob(pattern))
    return max([0.0] + [os.lstat(path).st_ctime for path in images]) > boot_time()
