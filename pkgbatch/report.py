"""What a run did. `Report.model_validate_json` reads what `--json` wrote."""

from typing import Annotated, Any, Literal, Optional, Union

from pydantic import BaseModel, ConfigDict, Field

from pkgbatch.errors import Reason

Status = Literal["changed", "unchanged", "failed", "blocked", "skipped"]


class _Record(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


class Change(_Record):
    """`""` is absent. Several versions of one package are joined by commas, oldest first."""

    old: str
    new: str


class _Result(_Record):
    id: str
    status: Status
    comment: str
    reason: Optional[Reason] = None
    """Why it failed; None for any other status, and in reports from before there were reasons."""
    transaction: Optional[int] = None
    """The number of the last transaction that the state took part in."""
    dependencies: dict[str, Change] = {}
    uncertain: bool = False
    """In a dry run: the result rests on something that was not really done."""

    @property
    def ok(self) -> bool:
        return self.status not in ("failed", "blocked")


class PackageResult(_Result):
    kind: Literal["packages"] = "packages"
    changes: dict[str, Change] = {}
    holds: dict[str, bool] = {}
    """The packages that this state held (true) or released (false)."""
    downgraded: list[str] = []
    """Those of `changes` and `dependencies` that went to an older version."""
    reconfigured: list[str] = []
    """The packages that were configured again, for a changed debconf answer."""


class StepResult(_Result):
    kind: Literal["step"] = "step"
    changes: dict[str, Any] = {}
    """What a custom step returned, or what became of each file of a repository."""
    output: str = ""
    """The end of what a command printed."""


StateResult = Union[PackageResult, StepResult]


class Transaction(_Record):
    number: int
    states: list[str]
    seconds: float


class Report(_Record):
    format: Literal[1] = 1
    ok: bool
    provider: str
    dry_run: bool
    states: list[Annotated[StateResult, Field(discriminator="kind")]]
    transactions: list[Transaction]
    errors: list[str] = []
    """What went wrong with the run as a whole, such as an interruption. Any makes `ok` false."""
    warnings: list[str] = []
    # None in reports from before there were these.
    changed: Optional[bool] = None
    reboot_required: Optional[bool] = None
    host: Optional[str] = None
    started: Optional[str] = None
    """In UTC, as 2026-01-31T08:00:00Z."""
    run: Optional[int] = None
    """Its number in the history, if it is recorded there."""

    def state(self, state_id: str) -> StateResult:
        """Its last result, if a session tried it more than once."""
        for result in reversed(self.states):
            if result.id == state_id:
                return result
        raise KeyError(state_id)
