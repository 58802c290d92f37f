"""Defines the base of the plan's models, which refuse unknown keys and leak no input in errors."""

from collections.abc import Callable
from functools import wraps
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic_core import InitErrorDetails, PydanticCustomError

from pkgbatch.protocol.secret import MASK


def _without_input(validate: Callable[..., Any]) -> Callable[..., Any]:
    """Masks the input in `errors()` and `json()`, which `hide_input_in_errors` does not cover."""

    @wraps(validate)
    def guarded(*arguments: Any, **keywords: Any) -> Any:
        try:
            return validate(*arguments, **keywords)
        except ValidationError as invalid:
            title = invalid.title
            details: list[InitErrorDetails] = [
                {"type": PydanticCustomError(e["type"], e["msg"]), "loc": e["loc"], "input": MASK}
                for e in invalid.errors(include_url=False)
            ]
        # Inside the handler, the original error would become this one's context.
        raise ValidationError.from_exception_data(title, details, hide_input=True)

    return guarded


class Strict(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, defer_build=True, hide_input_in_errors=True
    )

    if not TYPE_CHECKING:
        __init__ = _without_input(BaseModel.__init__)
        model_validate = classmethod(_without_input(BaseModel.model_validate.__func__))
        model_validate_json = classmethod(_without_input(BaseModel.model_validate_json.__func__))
