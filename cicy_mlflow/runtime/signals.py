"""How a process stops: signals, interrupts, its parent's exit, and garbage collection."""

import atexit
import gc
import os
import signal
import sys
import threading
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


def interrupt_on_sigterm() -> None:
    """Make SIGTERM, as a scheduler sends it, raise KeyboardInterrupt like Ctrl-C."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    sys.unraisablehook = _resend_lost_interrupt


def tune_garbage_collector() -> None:
    """Stop the collector from rescanning the libraries while they load, and again at exit."""
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)


def release_interrupted_frames(interrupt: BaseException) -> None:
    """Free the local variables in the traceback of `interrupt`.

    An interrupted query locks SQLite for as long as a frame references its cursor.
    """
    traceback.clear_frames(interrupt.__traceback__)
    gc.collect()


def exit_with_parent(parent_pid: int) -> None:
    """Send SIGTERM to this process when `parent_pid` exits. A killed parent forwards no signal."""

    def poll_parent() -> None:
        while os.getppid() == parent_pid:
            time.sleep(1)
        signal.raise_signal(signal.SIGTERM)

    threading.Thread(target=poll_parent, daemon=True).start()


@contextmanager
def defer_signals() -> Iterator[None]:
    """Delay the effect of Ctrl-C and SIGTERM until the end of the `with` block."""
    received: list[int] = []
    is_main_thread = threading.current_thread() is threading.main_thread()
    previous_handlers = {
        number: signal.signal(number, lambda number, _frame: received.append(number))
        for number in ((signal.SIGINT, signal.SIGTERM) if is_main_thread else ())
    }
    try:
        yield
    finally:
        for number, handler in previous_handlers.items():
            signal.signal(number, handler)
        if received:
            signal.raise_signal(received[0])


def _resend_lost_interrupt(unraisable: Any) -> None:
    """Python discards an interrupt that is raised in a finalizer, and the job would continue."""
    if unraisable.exc_type is KeyboardInterrupt:
        threading.Timer(0.05, signal.raise_signal, [signal.SIGTERM]).start()
    else:
        sys.__unraisablehook__(unraisable)
