"""One trial on several GPUs, with Ray Train. The method sees only `torch.distributed`."""

import tempfile
import traceback
import uuid
from contextlib import suppress
from dataclasses import replace
from threading import Thread
from unittest.mock import patch

from ray.exceptions import RayError
from ray.train import RunConfig, ScalingConfig, TrainingFailedError, UserCallback, get_context
from ray.train.torch import TorchConfig, TorchTrainer
from ray.train.v2.api import data_parallel_trainer
from ray.util.queue import Queue
from torch.distributed import Backend

from writerid_bench.execution.worker import Fault, Outcome, TrialOrder, attempt
from writerid_bench.trials.fit import Epoch, OnEpoch


def run_distributed(order: TrialOrder, on_epoch: OnEpoch) -> Outcome | Fault:
    """Relays the first worker's epochs and outcome, or else the first fault of any."""
    reports = Queue(actor_options={"num_cpus": 0})
    trainer = Thread(target=_train, args=(order, reports))
    trainer.start()
    try:
        while isinstance(report := reports.get(), Epoch):
            on_epoch(report)
        ending: Outcome | Fault = report
        return ending
    finally:
        # If the trial has been pruned, the first worker's next report fails and ends them all.
        reports.shutdown(force=True)
        trainer.join()


def _train(order: TrialOrder, reports: Queue) -> None:
    # Ray Train's cleaner asks the API server, and without one it would outlive the run.
    no_cleaner = patch.object(data_parallel_trainer, "PlacementGroupCleanerCallback", UserCallback)
    scaling = ScalingConfig(
        num_workers=order.workers, use_gpu=True, resources_per_worker={"CPU": order.cpus, "GPU": 1}
    )
    try:
        with no_cleaner, tempfile.TemporaryDirectory() as scratch:
            TorchTrainer(
                lambda: _work(order, reports),
                # Torch then chooses: NCCL on CUDA, and gloo where Ray's GPUs are only a count.
                torch_config=TorchConfig(backend=Backend.UNDEFINED),
                scaling_config=scaling,
                run_config=RunConfig(name=uuid.uuid4().hex, storage_path=scratch),
            ).fit()
    except Exception as error:
        lost = isinstance(error, TrainingFailedError | RayError)
        with suppress(Exception):
            reports.put(Fault(traceback.format_exc(), retryable=lost))


def _work(order: TrialOrder, reports: Queue) -> None:
    if get_context().get_world_rank() == 0:
        reports.put(ending := attempt(order.code, order.run, reports.put))
    else:
        ending = attempt(order.code, replace(order, warps=[]).run, lambda epoch: None)
        if isinstance(ending, Fault):
            reports.put(ending)
    if isinstance(ending, Fault):
        # Ray Train then stops the workers that are waiting for this one.
        raise RuntimeError(ending.traceback)
