"""One trial on several GPUs, with Ray Train. The method sees only `torch.distributed`."""

import tempfile
import traceback
import uuid
from collections.abc import Callable
from contextlib import suppress
from threading import Thread
from typing import Any

from ray.exceptions import RayError
from ray.train import RunConfig, ScalingConfig, TrainingFailedError, get_context
from ray.train.torch import TorchConfig, TorchTrainer
from ray.util.queue import Queue
from torch.distributed import Backend

from writerid_bench.execution import ray_hooks
from writerid_bench.execution.worker import WorkerCall
from writerid_bench.trials.fit import Epoch, OnEpoch
from writerid_bench.workspace.records import Failure


def run_distributed(call: WorkerCall, on_start: Callable[[], None], on_epoch: OnEpoch) -> Any:
    """Run a trial on all its workers, and return the first one's output or any one's failure.

    `on_start` is called once the workers have their GPUs, and `on_epoch` with the first worker's
    epochs.
    """
    reports = Queue(actor_options={"num_cpus": 0})
    trainer = Thread(target=_train, args=(call, reports))
    trainer.start()
    try:
        while isinstance(report := reports.get(), Epoch | None):
            if report is None:
                on_start()
            else:
                on_epoch(report)
        return report
    finally:
        # If the trial has been pruned, the first worker's next report fails and ends them all.
        reports.shutdown(force=True)
        trainer.join()


def _train(call: WorkerCall, reports: Queue) -> None:
    scaling = ScalingConfig(
        num_workers=call.resources.workers,
        use_gpu=True,
        resources_per_worker={"CPU": call.resources.cpus, "GPU": 1},
    )
    try:
        with ray_hooks.applied(ray_hooks.NO_TRAIN_CLEANER), tempfile.TemporaryDirectory() as folder:
            TorchTrainer(
                lambda: _work(call, reports),
                # Torch then chooses: NCCL on CUDA, and gloo where Ray's GPUs are only a count.
                torch_config=TorchConfig(backend=Backend.UNDEFINED),
                scaling_config=scaling,
                run_config=RunConfig(name=uuid.uuid4().hex, storage_path=folder),
            ).fit()
    except Exception as error:
        lost = isinstance(error, TrainingFailedError | RayError)
        with suppress(Exception):
            reports.put(Failure(traceback=traceback.format_exc(), retryable=lost))


def _work(call: WorkerCall, reports: Queue) -> None:
    if get_context().get_world_rank() == 0:
        reports.put(None)
        reports.put(returned := call.run(on_epoch=reports.put))
    elif isinstance(returned := call.run(on_epoch=lambda epoch: None, warps=[]), Failure):
        reports.put(returned)
    if isinstance(returned, Failure):
        # Ray Train then stops the workers that are waiting for this one.
        raise RuntimeError(returned.traceback)
