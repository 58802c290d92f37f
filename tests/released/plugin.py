"""A provider as a plugin's author wrote it against 0ce4363."""

from pkgbatch.providers import (
    Commit,
    Database,
    Entry,
    Metadata,
    Provider,
    Solution,
    Standing,
    Unsolvable,
)

INSTALLED = Entry(("1",), "installed")


class Shelf(Provider):
    """Every name exists. Those in `unsolvable` never solve, and `rivals` never solve together."""

    name, family = "shelf", "apt"

    def __init__(self, installed=(), unsolvable=(), rivals=()):
        self.packages = dict.fromkeys(installed, INSTALLED)
        self.unsolvable, self.rivals = set(unsolvable), [set(pair) for pair in rivals]
        self.solves, self.commits, self.closed = 0, [], False

    def start(self, observer):
        return "shelf 1"

    def recommends(self):
        return True

    def admits(self, constraint, version):
        return True

    def overlap(self, one, other):
        return True

    def installed(self):
        return Database(dict(self.packages))

    def inspect(self, wants):
        return [
            Standing(
                "met" if (want.target in self.packages) != want.removes else "unmet", [want.target]
            )
            for want in wants
        ]

    survey = inspect

    def automatic(self, packages):
        return []

    def load(self, wants, scope):
        self.scope = (scope.recommends, scope.from_repo, scope.max_age, scope.dry_run)
        return Metadata(refreshed=False)

    def solve(self, wants, keep):
        self.solves += 1
        names = {want.target for want in wants}
        if names & self.unsolvable or any(pair <= names for pair in self.rivals):
            raise Unsolvable("the solver says no")
        self.solved = dict.fromkeys(sorted(names - self.packages.keys()), INSTALLED)
        return Solution(self.solved, [[want.target] for want in wants], {}, {})

    def fetch(self):
        return []

    def commit(self):
        self.packages.update(self.solved)
        self.commits.append(list(self.solved))
        return Commit(started=True)

    def salvage(self, new, unwanted):
        return []

    def _nothing_to_do(self, *details):
        return None

    lock = repair = mark = release = _nothing_to_do

    def close(self):
        self.closed = True
