"""Running trials in the test's own process, as a worker would."""

from writerid_bench.evaluation.parts import Corpus, Parts, fitted_rows
from writerid_bench.evaluation.trial import TrialRun
from writerid_bench.imaging.warp import NO_WARP
from writerid_bench.methods import weights
from writerid_bench.methods.base import Batch
from writerid_bench.protocols.protocol import Protocol, make_split
from writerid_bench.sweep.agenda import make_agenda
from writerid_bench.sweep.model import Sweep
from writerid_bench.sweep.plan import make_plan
from writerid_bench.sweep.recording import record_of
from writerid_bench.sweep.writing import ResultWriter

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
}


def trial_of(method, dataset, fold=None, warps=(), seed=0, **options):
    fold = fold or make_split(dataset.samples, Protocol()).folds[0]
    described = {warp: {} for warp in (NO_WARP, *warps, *method.training_warps())}
    for warp, arrays in described.items():
        for stage in method.image_stages():
            arrays |= stage.function(Batch(dataset.images, warps=[warp]), **stage.arguments)
    parts = Parts(Corpus.of(dataset.images, dataset.samples), described)
    shared = [
        stage.function(parts.batch(rows, method.training_warps()), seed, **stage.arguments)
        for rows in fitted_rows(fold, refit=method.refit)
        if (stage := method.fold_stage())
    ]
    files = {name: weights.fetch(file) for name, file in method.pretrained_files().items()}
    return TrialRun(method, parts, fold, seed, shared, files, **options)


def plan_of(workspace, **keys):
    keys = {"name": "small", "dataset": SMALL, "methods": [{"method": "style_svm"}]} | keys
    return make_plan(Sweep.model_validate(keys), workspace)


def fill(workspace, folds=None, **keys):
    """Store a sweep's record and results."""
    plan = plan_of(workspace, **keys)
    record, writer = record_of(plan), ResultWriter(plan, workspace)
    record.write(workspace.record_path(record.name))
    for job in make_agenda(plan, workspace, folds).trials:
        trial, fold = job.trial, plan.benchmark.split.folds[job.trial.fold]
        method = trial.configuration.method
        run = trial_of(method, plan.benchmark.dataset, fold, job.warps, trial.seed)
        writer.write_fit(trial, fit := run.fit())
        for warp in job.warps:
            writer.write(trial, warp, fit, run.test(fit, warp), "test")
    return record
