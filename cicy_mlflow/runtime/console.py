"""The package's logger and progress bars. Both write to standard error."""

import logging
import re
import sys
import threading
from collections.abc import Iterable
from typing import Any

from tqdm import tqdm

# A password may contain a slash, which after a port number would begin the path.
URI_LOGIN = re.compile(r"(?<=://)(?:[^/\s]*|[^/\s:]+:(?!\d+[/?])\S*)@")
_SECRET_PARAMETER = re.compile(
    r"(?i)([?&;][\w.-]*(?:pass|pwd|secret|token|key|sig|credential|odbc_connect)[\w.-]*=)[^&\s]*"
)


class _ProgressBar(tqdm):
    """A bar with a thread lock. The default lock of tqdm starts a helper process."""


class _ConsoleHandler(logging.Handler):
    """Writes each message to the current standard error, above any progress bar."""

    def emit(self, record: logging.LogRecord) -> None:
        """Write `record`."""
        _ProgressBar.write(self.format(record), file=sys.stderr)


def redact_credentials(text: str) -> str:
    """Return `text` with the login and the secret query parameters of each URI hidden."""
    return _SECRET_PARAMETER.sub(r"\1***", URI_LOGIN.sub("***@", text))


def create_progress_bar(
    items: Iterable[Any] | None, description: str, unit: str, total: int | None = None
) -> tqdm:
    """Return a bar over `items`, or up to `total`, labelled with `description` and `unit`.

    It appears after one second, updates rarely in a log file, and follows the logger's level.
    """
    return _ProgressBar(
        items,
        description,
        total,
        unit=unit,
        delay=1,
        mininterval=0.2 if sys.stderr.isatty() else 15,
        maxinterval=60,
        disable=not logger.isEnabledFor(logging.INFO),
    )


def _redact_record(record: logging.LogRecord) -> bool:
    record.msg, record.args = redact_credentials(record.getMessage()), None
    return True


def _create_logger() -> logging.Logger:
    """Return the package's logger, keeping any level or handler that the caller has set."""
    package_logger = logging.getLogger(__name__.partition(".")[0])
    package_logger.addFilter(_redact_record)
    if not package_logger.level:
        package_logger.setLevel(logging.INFO)
    if not package_logger.handlers:
        package_logger.addHandler(_ConsoleHandler())
        package_logger.propagate = False
    return package_logger


_ProgressBar.set_lock(threading.RLock())
logger = _create_logger()
