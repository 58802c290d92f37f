"""This module keeps notes on what became of an answer, for later runs.

A note is a variable of the question, so it is as private as the answer and goes with a purge.
"""

import hashlib
import os
from typing import Optional

from pkgbatch.workers.apt.debconf.client import Debconf, StoredQuestion, decoded, encoded

TAKEN = "pkgbatch_taken"
"""The package took an answer, and left another value in its place, as when it wipes a password."""
REFUSED = "pkgbatch_refused"
"""The package's scripts were given an answer, and it did not take effect."""
HELD = "pkgbatch_held"
"""These files held an answer, which is no password, when it was given."""
_EARLIER = "pkgbatch_earlier"
_ROUNDS = 50000


def _digest(salt: str, facts: str) -> str:
    return hashlib.pbkdf2_hmac("sha256", encoded(facts), encoded(salt), _ROUNDS).hex()


def write_hashed(debconf: Debconf, name: str, kind: str, *facts: str) -> None:
    """Keeps only a salted hash of the facts, since one of them may be a password."""
    salt = os.urandom(16).hex()
    debconf.command(f"SUBST {name} {kind} {salt}:{_digest(salt, ascii(facts))}")


def matches(stored: Optional[StoredQuestion], kind: str, *facts: str) -> bool:
    """Says whether `write_hashed` left this kind of note for exactly these facts."""
    salt, _, digest = stored.variables.get(kind, "").partition(":") if stored else ("", "", "")
    return bool(digest) and digest == _digest(salt, ascii(facts))


def erase(debconf: Debconf, name: str, kind: str) -> None:
    stored = debconf.show(name)
    if stored and stored.variables.get(kind):
        debconf.command(f"SUBST {name} {kind}")


def write_plain(debconf: Debconf, name: str, kind: str, text: str) -> None:
    """Leaves a note that `read_plain` can read back."""
    debconf.command(f"SUBST {name} {kind} ={encoded(text).hex()}")


def read_plain(stored: Optional[StoredQuestion], kind: str) -> Optional[str]:
    note = stored.variables.get(kind) if stored else None
    return decoded(bytes.fromhex(note[1:])) if note else None


def begin_change(debconf: Debconf, name: str, earlier: str) -> None:
    """Notes the earlier value. Until `end_change`, even after a kill, the new is no evidence."""
    write_plain(debconf, name, _EARLIER, earlier)


def end_change(debconf: Debconf, name: str) -> None:
    erase(debconf, name, _EARLIER)


def earlier_value(stored: Optional[StoredQuestion]) -> Optional[str]:
    """Returns what the question held before a change that has not ended, if there is one."""
    return read_plain(stored, _EARLIER)
