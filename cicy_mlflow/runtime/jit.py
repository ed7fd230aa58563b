"""Lazy compilation with Numba: one source runs interpreted for small inputs, compiled for large.

A kernel processes one matrix, in the subset of Python that Numba compiles. A `LazyJitFunction`
calls kernels for each item of some arrays. Numba is not imported until an input is large enough.
"""

import atexit
import os
import platform
import shutil
import sys
import tempfile
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from hashlib import sha256
from pathlib import Path
from types import FunctionType
from typing import Any

import numpy as np

from cicy_mlflow.runtime.console import logger
from cicy_mlflow.runtime.cpu import get_cpu_count
from cicy_mlflow.runtime.paths import get_cache_directory

# The interpreter takes a few milliseconds per matrix. Loading compiled code takes half a second,
# and compiling it takes several seconds. The thresholds are numbers of matrices.
JIT_LOAD_THRESHOLD = 64
JIT_COMPILE_THRESHOLD = 512
_CHUNK_SIZE = 1024
_ANCHOR_FILE = "kernels.py"

# Each item is a kernel that Numba has not seen yet, and whether that kernel allocates memory.
_pending_kernels: list[tuple[Callable[..., Any], bool]] = []
_compile_lock = threading.Lock()


def register_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Make `function` callable from compiled code, and return it unchanged."""
    _pending_kernels.append((function, True))
    return function


def register_nonallocating_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Register `function` as a kernel without reference counting, and return it unchanged.

    Such a kernel is faster, but must not create an array or a list.
    """
    _pending_kernels.append((function, False))
    return function


class LazyJitFunction:
    """A decorator that compiles `function` once its input is large enough.

    `function` takes arrays with one item per matrix, then constants, and returns a tuple of arrays.
    The decorated `f(entries, shapes, limit)` is called as `f((entries, shapes), limit)`.
    """

    def __init__(self, function: Callable[..., tuple[np.ndarray, ...]]) -> None:
        self._interpreted = function
        self._compiled: Any = None
        self._total_item_count = 0

    def __call__(self, arrays: Sequence[np.ndarray], *constants: Any) -> tuple[np.ndarray, ...]:
        """Return the function's results for `arrays` and `constants`.

        Large inputs are processed in chunks, in parallel, and the results are concatenated.
        """
        item_count = len(arrays[0])
        arrays = [np.require(array, requirements=["C", "W"]) for array in arrays]
        self._total_item_count += item_count
        if not self._should_compile(item_count):
            with np.errstate(over="ignore"):  # kernels rely on wrapping integer arithmetic
                return self._interpreted(*arrays, *constants)

        def run_chunk(start: int, size: int = _CHUNK_SIZE) -> tuple[np.ndarray, ...]:
            return self._compiled(*(array[start : start + size] for array in arrays), *constants)

        with _compile_lock:
            if self._compiled is None:
                if not os.path.exists(self._get_cache_marker_path()):
                    _log_compilation_once()
                self._compiled = _compile_function(self._interpreted)
                run_chunk(0, size=0)  # the first call compiles or loads the function
                with suppress(OSError):
                    self._get_cache_marker_path().touch()
        if item_count <= _CHUNK_SIZE:
            return run_chunk(0)
        with ThreadPoolExecutor(get_cpu_count()) as pool:
            chunk_results = pool.map(run_chunk, range(0, item_count, _CHUNK_SIZE))
            return tuple(map(np.concatenate, zip(*chunk_results, strict=True)))

    def _should_compile(self, item_count: int) -> bool:
        """Return whether a call with `item_count` items should use compiled code."""
        if self._compiled is not None or item_count >= JIT_COMPILE_THRESHOLD:
            return True
        if self._total_item_count < JIT_LOAD_THRESHOLD:
            return False
        return os.path.exists(self._get_cache_marker_path())

    def _get_cache_marker_path(self) -> Path:
        """Return the path of the file that exists once the compiled function is in the cache."""
        return _get_jit_cache_directory(self._interpreted) / f"{self._interpreted.__name__}.ready"


@cache
def _compile_function(function: Callable[..., Any]) -> Callable[..., Any]:
    """Return a wrapper that compiles `function` and its kernels at the first call.

    The machine code is cached on disk. A corrupt or unusable cache causes a recompilation.
    """
    from numba.extending import register_jitable

    while _pending_kernels:
        kernel, is_allocating = _pending_kernels.pop()
        register_jitable(error_model="numpy", no_cfunc_wrapper=True, _nrt=is_allocating)(kernel)
    directory = _prepare_cache_directory(_get_jit_cache_directory(function))
    dispatcher = _create_dispatcher(function, directory)

    def call_dispatcher(*arguments: Any) -> Any:
        nonlocal dispatcher
        try:
            return dispatcher(*arguments)
        except OSError:  # the cache is unreadable, or its disk is full
            dispatcher = _create_dispatcher(function, None)
        except Exception:  # Numba unpickles its cache, so a corrupt file can raise anything
            if directory is None or dispatcher.signatures:
                raise
            for path in directory.glob(f"__pycache__/*.{function.__name__}-*"):
                path.unlink(missing_ok=True)
            dispatcher = _create_dispatcher(function, directory)
        return dispatcher(*arguments)

    return call_dispatcher


def _create_dispatcher(function: Callable[..., Any], cache_directory: Path | None) -> Any:
    """Return Numba's dispatcher for `function`, which caches in `cache_directory` if it is set."""
    import numba

    # Numba caches next to a function's source file, and detects no change in any other file. The
    # function is therefore assigned to an empty file, in a directory named by the sources' hash.
    code = function.__code__
    if cache_directory:
        code = code.replace(co_filename=str(cache_directory / _ANCHOR_FILE))
    relocated_function = FunctionType(code, function.__globals__)
    return numba.njit(
        relocated_function, nogil=True, error_model="numpy", cache=bool(cache_directory)
    )


@cache
def _prepare_cache_directory(directory: Path) -> Path | None:
    """Return `directory`, or a temporary copy if it is read-only, or None if it is unusable."""
    with suppress(OSError):
        directory.mkdir(parents=True, exist_ok=True)
        (directory / _ANCHOR_FILE).touch(exist_ok=False)
    if not os.path.exists(directory / _ANCHOR_FILE):
        return None
    if all(os.access(path, os.W_OK) for path in (directory, *directory.glob("__pycache__"))):
        return directory
    try:  # Numba does not read a cache that it cannot write
        temp_directory = Path(tempfile.mkdtemp(prefix="cicy-"))
        atexit.register(shutil.rmtree, temp_directory, ignore_errors=True)
        # The cache records the anchor file's modification time, which `copy2` preserves.
        shutil.copy2(directory / _ANCHOR_FILE, temp_directory)
        (temp_directory / "__pycache__").mkdir()
        for path in directory.glob("__pycache__/*"):
            shutil.copyfile(path, temp_directory / "__pycache__" / path.name)
    except OSError:
        return None
    return temp_directory


@cache
def _log_compilation_once() -> None:
    logger.info("Compiling the geometry for large batches. This takes seconds, and is cached.")


@cache
def _get_jit_cache_directory(function: Callable[..., Any]) -> Path:
    """Return the cache directory for the platform and the sources of `function`'s package."""
    from importlib.metadata import version

    digest = sha256(f"{sys.version} {platform.machine()} {version('numba')}".encode())
    for source_path in sorted(Path(function.__globals__["__file__"]).parent.glob("*.py")):
        digest.update(source_path.read_bytes())
    return get_cache_directory() / "compiled" / digest.hexdigest()[:16]
