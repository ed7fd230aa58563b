"""A 2 x 2 x 3 ablation as one sweep, against a loop of commands. Target: 3 times faster."""

from itertools import product

from benchmarks.measure import measure_command

_GRID = {"n_estimators": (50, 200), "features": ("matrix", "engineered")}
_SEED_COUNT = 3


def run_benchmark() -> None:
    grid = "; ".join(f"{name}={','.join(map(str, values))}" for name, values in _GRID.items())
    options = ("--grid", grid, "--seeds", _SEED_COUNT, "--n-iter", 0, "-o", "ablation.tex")
    sweep_seconds = measure_command("cicy", "sweep", "random_forest", *options).seconds
    repeat_seconds = measure_command("cicy", "sweep", "random_forest", *options).seconds
    loop_seconds = 0.0
    for values in product(*_GRID.values(), range(_SEED_COUNT)):
        pairs = zip((*_GRID, "seed"), values, strict=True)
        arguments = [f"--{name}={value}" for name, value in pairs]
        loop_seconds += measure_command(
            "cicy", "train", "random_forest", "--n-iter", 0, *arguments
        ).seconds
    print(
        f"cicy sweep {sweep_seconds:.1f} s, and {repeat_seconds:.1f} s when repeated; a loop of "
        f"cicy train {loop_seconds:.1f} s; ratio {loop_seconds / sweep_seconds:.1f} (target 3)"
    )
