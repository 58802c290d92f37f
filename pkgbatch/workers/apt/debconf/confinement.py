"""This module keeps a process of root's from writing files, through the kernel's Landlock.

A read-only mount would need a privilege that containers lack.
"""

import ctypes
import os
import struct

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_PATH_BENEATH = 1
_NO_NEW_PRIVILEGES = 38
_WRITING = 0x1FF2  # These bits stand for writing to a file, and making or removing any kind.
_SCRATCH = ("/dev", "/tmp")


def forbid_writing() -> None:
    """Confines this process and its children to /dev and /tmp, if the kernel has Landlock."""
    libc = ctypes.CDLL(None)
    handled = struct.pack("=Q", _WRITING)
    ruleset = libc.syscall(_CREATE_RULESET, handled, ctypes.c_size_t(len(handled)), 0)
    if ruleset < 0:
        return
    for path in filter(os.path.isdir, _SCRATCH):
        folder = os.open(path, os.O_PATH)
        libc.syscall(_ADD_RULE, ruleset, _PATH_BENEATH, struct.pack("=Qi", _WRITING, folder), 0)
        os.close(folder)
    libc.prctl(_NO_NEW_PRIVILEGES, *map(ctypes.c_ulong, (1, 0, 0, 0)))
    if libc.syscall(_RESTRICT_SELF, ruleset, 0):
        raise OSError("cannot keep a script from writing")
    os.close(ruleset)
