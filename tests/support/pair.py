"""The same states under the extension and under stock Salt."""

from tests.support.sls import changed, comparable


class Pair:
    """Two equal hosts: one with the extension, and one without."""

    def __init__(self, ours, stock):
        self.ours, self.stock = ours, stock
        self.configure()

    def configure(self, pkgbatch=True, **settings):
        self.ours.configure(pkgbatch=pkgbatch, **settings)
        self.stock.configure(pkgbatch=False, **settings)

    def have(self, *packages, held=()):
        for minion in (self.ours, self.stock):
            minion.try_to_have(packages, held)

    def sh(self, script):
        for minion in (self.ours, self.stock):
            minion.sh(script)

    def apply(self, states, *arguments):
        """The keys of each state's changes, and the extension's transactions."""
        (results, transactions), (expected, _) = (
            minion.highstate({"s": states}, "state.apply", *arguments)
            for minion in (self.ours, self.stock)
        )
        assert comparable(results) == comparable(expected)
        assert self.ours.final_state() == self.stock.final_state()
        return changed(results), transactions
