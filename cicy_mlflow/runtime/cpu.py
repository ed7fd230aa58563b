"""The number of CPUs that this process may use."""

from functools import cache


@cache
def get_cpu_count() -> int:
    """Return the CPU count, within the process's affinity mask and its container's quota."""
    import joblib  # slow to import, and not needed for a few matrices

    return joblib.cpu_count()
