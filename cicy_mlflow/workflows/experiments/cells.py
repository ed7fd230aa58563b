"""Running many training jobs as child runs, in parallel, and reusing those that have finished."""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from cicy_mlflow.config.base import Overrides
from cicy_mlflow.errors import WorkerDiedError
from cicy_mlflow.runtime.console import logger
from cicy_mlflow.runtime.cpu import get_cpu_count
from cicy_mlflow.runtime.parallel import connect_to_scheduler, map_parallel
from cicy_mlflow.tracking import runs
from cicy_mlflow.training.base import Algorithm
from cicy_mlflow.workflows.run_summaries import RunSummary, load_summary, search_summaries
from cicy_mlflow.workflows.train.fingerprint import compute_fingerprint
from cicy_mlflow.workflows.train.job import TrainingJob
from cicy_mlflow.workflows.train.run import train_child
from cicy_mlflow.workflows.train.run_metadata import format_run_name

_MAX_LOCAL_JOBS = 4


class JobSpec(NamedTuple):
    """An `algorithm` and its parsed `overrides`. A worker receives this, and loads the data."""

    algorithm: Algorithm
    overrides: Overrides


class JobOutcome(NamedTuple):
    """The `run` of a job, which `is_reused` if it had already finished, or else its `error`."""

    run: RunSummary | None = None
    is_reused: bool = False
    error: str | None = None


def run_jobs(
    specs: Sequence[JobSpec], parent: runs.Run, scheduler: str, register: bool, is_sequential: bool
) -> list[JobOutcome]:
    """Return the outcome of each of `specs`, as a child of `parent`. A failure stops no other.

    They run on the Dask `scheduler` if there is one, and else in local processes unless
    `is_sequential`. Their models are added to the registry if `register`.
    """
    # Several processes would compete for the memory of a GPU.
    is_sequential = is_sequential or any(spec.algorithm.uses_gpu for spec in specs)
    local_job_count = 1 if is_sequential else min(get_cpu_count(), len(specs), _MAX_LOCAL_JOBS)
    calls = [(spec, parent.as_parent, register, logger.level) for spec in specs]
    try:
        with connect_to_scheduler(scheduler):
            try:
                return map_parallel(_run_job, calls, local_job_count=local_job_count)
            except WorkerDiedError as error:
                logger.warning(f"Running the remaining jobs one at a time, since {error}")
                outcomes = list(map(_run_isolated_job, calls))
                parent.kill_running_children()
                return outcomes
    except BaseException:
        with suppress(Exception):  # the store may be what failed
            parent.kill_running_children()
        raise


def _run_isolated_job(call: tuple) -> JobOutcome:
    try:
        return map_parallel(_run_job, [call], local_job_count=2)[0]  # 1 would be this process
    except WorkerDiedError as error:
        return JobOutcome(error=str(error))


def _run_job(spec: JobSpec, parent: runs.ParentRun, register: bool, log_level: int) -> JobOutcome:
    """Train `spec` as a child of `parent`, unless a finished run has the same fingerprint."""
    logger.setLevel(log_level)
    try:
        runs.use_parent_store(parent)
        job = TrainingJob.from_overrides(*spec)
        tags = {"cicy.fingerprint": compute_fingerprint(job)}
        # The fingerprint names the members, and the registry may now have other models for them.
        is_reusable = not job.member_config.references or job.fit_data_spec.retrains_members
        if is_reusable and (finished_runs := search_summaries(tags, parent.experiment_id)):
            logger.info(f"Reusing the finished run of {format_run_name(job)}")
            return JobOutcome(finished_runs[0], is_reused=True)
        logger.info(f"Running {format_run_name(job)}")
        return JobOutcome(load_summary(train_child(job, parent, register).run_id))
    except Exception as error:  # one failed job must not stop the others
        logger.warning(f"Failed to train {spec.algorithm.name}: {error}")
        return JobOutcome(error=str(error) or repr(error))
