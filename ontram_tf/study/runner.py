"""Running the fits that a study still lacks, in this process or on a Dask cluster."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import partial

from joblib import Parallel, cpu_count, delayed

from ontram_tf.errors import InputError
from ontram_tf.process import limit_threads
from ontram_tf.progress import Progress
from ontram_tf.study.fit import IMPUTER, Fit
from ontram_tf.study.fitting import Execute, Fitter, OnEpoch

_TYPICAL_EPOCHS_PER_PATIENCE = 2.5
_COLUMNS_WORTH_PROCESSES = 24
_STAGES = ("Fitting table models", "Training networks", "Fitting on the networks' outputs")


@dataclass(frozen=True)
class Resources:
    """Where fits run: here, on `workers` local processes, or on the cluster at `scheduler`."""

    workers: int | None = None
    scheduler: str | None = None
    threads: int | None = None

    def __post_init__(self) -> None:
        if self.workers and self.scheduler:
            raise InputError("Give either --workers or --scheduler, not both.")


def run_fits(fits: list[Fit], fitter: Fitter, resources: Resources) -> None:
    """`fits` must have parents before their children."""
    if not (fits := [fit for fit in fits if not fitter.is_done(fit)]):
        return
    fitter.folder.mkdir(exist_ok=True)
    with _executor(fitter, resources) as execute:
        for stage in _STAGES:
            if group := [fit for fit in fits if _stage(fit) == stage]:
                with Progress(stage, len(group), sum(map(_cost, group))) as progress:
                    for fit in execute(group, partial(_show, progress)):
                        progress.advance(_cost(fit))


def _executor(fitter: Fitter, resources: Resources) -> AbstractContextManager[Execute]:
    if resources.workers or resources.scheduler:
        from ontram_tf.study.cluster import dask_executor

        return dask_executor(fitter, resources.workers, resources.scheduler, resources.threads)

    def execute(fits: list[Fit], on_epoch: OnEpoch) -> Iterator[Fit]:
        _impute_side_by_side(
            [fit for fit in fits if fit.kind == IMPUTER], fitter, resources.threads
        )
        for fit in fits:
            fitter.run(fit, on_epoch if fit.is_network else None)
            yield fit

    limit_threads(resources.threads)
    return nullcontext(execute)


def _impute_side_by_side(imputers: list[Fit], fitter: Fitter, cores: int | None) -> None:
    """Growing small trees holds the interpreter's lock, so it takes processes to use more cores."""
    if len(imputers) * fitter.cohort.predictors.isna().any().sum() >= _COLUMNS_WORTH_PROCESSES:
        parallel = Parallel(min(cores or cpu_count(), len(imputers)))
        parallel(delayed(fitter.run)(fit) for fit in imputers)


def _stage(fit: Fit) -> str:
    return _STAGES[1 if fit.is_network else 2 if fit.follows_a_network else 0]


def _cost(fit: Fit) -> float:
    """For a network, the number of epochs that it is likely to take."""
    if not fit.is_network:
        return 1
    return min(fit.settings["epochs"], _TYPICAL_EPOCHS_PER_PATIENCE * fit.settings["patience"])


def _show(progress: Progress, fit: Fit, epoch: dict[str, float]) -> None:
    progress.show(f"{fit.title}, epoch {epoch['epoch']}", min(epoch["epoch"], _cost(fit)))
