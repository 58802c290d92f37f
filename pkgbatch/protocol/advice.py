"""Several parts of the engine and the workers come upon these causes, and give the same advice."""

GET_THE_NEED = "add the repository that has what it needs, or ask for another version"
SETTLE_THE_CONFLICT = "change or drop one of the two states"


def to_move_held(name):
    # type: (str) -> str
    advice = "release the hold, or name %s in a state with hold: false" % name
    return advice + "; with hold: true, it may change its version and stay held"
