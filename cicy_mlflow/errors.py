"""The exceptions for errors that a user can correct."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager

_LIBRARY_PATH_MARKERS = ("cicy_mlflow", "-packages", "contextlib")


class UserError(ValueError):
    """Invalid input. Commands print the message without a traceback."""


class BlankFieldError(UserError):
    """A record with the fields `field_names`, of which the one that selects its matrix is blank."""

    def __init__(self, message: str, field_names: tuple[str, ...] = ()) -> None:
        super().__init__(message)
        self.field_names = field_names


class InvalidMatrixError(UserError):
    """A matrix that describes no threefold or four-fold, or that exceeds a documented limit.

    `message` is the reason, and `index` is the index of the matrix in its batch.
    """

    def __init__(self, message: str, index: int = 0) -> None:
        super().__init__(message)
        self.index = index

    def add_position(self) -> InvalidMatrixError:
        """Return a copy whose message starts with the position of the matrix in its batch."""
        return type(self)(f"matrix {self.index + 1} (index {self.index}): {self}", self.index)


class ProductError(InvalidMatrixError):
    """A block-diagonal matrix, to which none of the formulas or models apply."""


class UnsavableModelError(UserError):
    """A user's model that cannot be written to files, even with its code."""


class DivergedError(UserError):
    """The weights or the loss of a model are no longer finite."""


class WorkerDiedError(UserError):
    """A local worker process that was killed or has crashed."""


class CorruptModelError(UserError):
    """A saved model whose files are proven to be missing, truncated or altered."""


class UnavailableModelError(UserError):
    """A saved model that this process cannot read, with no evidence that it is corrupt."""


@contextmanager
def wrap_user_code_errors(description: str) -> Iterator[None]:
    """Convert an exception in a user's code to a UserError.

    The message names the code by `description`, with the user's innermost file and line.
    """
    try:
        yield
    except UserError:
        raise
    except Exception as error:
        user_frames = [
            frame
            for frame in traceback.extract_tb(error.__traceback__)
            if not any(marker in frame.filename for marker in _LIBRARY_PATH_MARKERS)
        ]
        location = ""
        if user_frames:
            location = f" at {user_frames[-1].filename}, line {user_frames[-1].lineno}"
        raise UserError(
            f"{description} failed{location}: {type(error).__name__}: {error}"
        ) from error
