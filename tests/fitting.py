"""Running trials in the test's own process, as a worker would."""

from dataclasses import replace

from writerid_bench.config.sweep_file import Sweep
from writerid_bench.data.image_store import ImagesInMemory
from writerid_bench.methods.base import Batch
from writerid_bench.planning.pending_work import pending_work_of
from writerid_bench.planning.plan import make_plan, record_of
from writerid_bench.protocols.protocol import Protocol, make_split
from writerid_bench.trials.stages import local_trial
from writerid_bench.workspace.writer import ResultWriter

SMALL = {"format": "synthetic", "writers": 6, "pages": 3, "words": 8}
TINY_ENCODER = {
    "backbone": "test_resnet",
    "height": 32,
    "width": 64,
    "epochs": 2,
    "batch_size": 16,
    "diffusion_weight": 1,
    "denoiser_width": 8,
    "denoiser_batch": 4,
    "learning_rate": 2e-3,
    "frozen": [],
    "generator_steps": 4,
}


def batch_of(images, dpi=()):
    return Batch(ImagesInMemory.of(list(images), dpi))


def trial_of(method, dataset, fold=None, warps=(), seed=0, **options):
    fold = fold or make_split(dataset.samples, Protocol()).folds[0]
    return replace(local_trial(method, dataset, fold, seed, test_warps=warps), **options)


def plan_of(workspace, folds=None, **keys):
    keys = {"name": "small", "dataset": SMALL, "methods": [{"method": "style_svm"}]} | keys
    return make_plan(Sweep.model_validate(keys), workspace, folds)


def fill(workspace, folds=None, **keys):
    """Store a sweep's record and results."""
    return fill_plan(workspace, plan_of(workspace, folds, **keys))


def fill_plan(workspace, plan):
    record, writer = record_of(plan), ResultWriter(plan.benchmark, workspace)
    record.write(workspace.record_path(record.name))
    for job in pending_work_of(plan, workspace).trials:
        trial, fold = job.trial, plan.benchmark.split.folds[job.trial.fold]
        method = trial.configuration.method
        run = trial_of(method, plan.benchmark.dataset, fold, job.warps, trial.seed)
        if job.fitted:
            fit = run.load_fit(writer.stored_fit(trial))
        else:
            writer.write_fit(trial, fit := run.fit())
        for warp in job.warps:
            writer.write(trial, warp, fit, run.test(fit, warp), "test")
    return record
