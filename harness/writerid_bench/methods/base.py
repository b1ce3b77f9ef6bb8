"""The method interface.

A method is its parameters and two pure functions: `fit` makes a model, which is named arrays, and
`score` applies one. Work that trials have in common is declared as stages. The harness does all
the running, storing and ranking.
"""

import math
import zlib
from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from inspect import isfunction
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np

from writerid_bench.arrays import Arrays, Image, Indices, Matrix, checked_arrays, standardise_rows
from writerid_bench.data.image_store import ImageStore
from writerid_bench.imaging.normalisation import Normalising, normalise, training_copies
from writerid_bench.imaging.warp import NO_WARP, Warp
from writerid_bench.nn.weights import HubFile
from writerid_bench.settings import Settings

WATCHED_CURVE = "val_top1"
"""The training curve by which a search prunes trials."""


@dataclass(frozen=True)
class Batch:
    """Samples without labels. Iterating over a batch gives its grey images, as uint8 arrays.

    It holds every image of `store` under the first warp, then every image under the next.
    """

    store: ImageStore
    """The images, before any warp."""
    described: Arrays = field(default_factory=dict)
    """The outputs of the method's image stages by name, each with a row per sample."""
    warps: Sequence[Warp] = (NO_WARP,)
    normalised: Normalising = False
    """Whether iterating gives the images normalised, after any warp."""

    def __len__(self) -> int:
        return len(self.store) * len(self.warps)

    def __iter__(self) -> Iterator[Image]:
        normalised = partial(normalise, by_writing=self.normalised == "by_writing")
        for warp in self.warps:
            images = map(warp.apply, self.store)
            dpi = map(warp.dpi, self.store.dpi)
            yield from map(normalised, images, dpi) if self.normalised else images

    def take(self, rows: Indices) -> "Batch":
        """Return a batch of those rows of the store, under every warp."""
        copies = (len(self.store) * np.arange(len(self.warps))[:, None] + rows).ravel()
        described = {name: array[copies] for name, array in self.described.items()}
        return replace(self, store=self.store.take(rows), described=described)


@dataclass(frozen=True)
class Labelled:
    """A batch of samples with their writers and texts."""

    batch: Batch
    writers: Indices
    """Each sample's writer, numbered from 0. In a training part, every number occurs."""
    texts: Sequence[str]
    """Each sample's text, which is empty where it is unknown."""


class Journal:
    """Receives a fit's training curves, checkpoints and pictures. This base class keeps nothing."""

    def epoch(
        self, number: int, epochs: int, values: Mapping[str, float], checkpoint: Arrays
    ) -> None:
        """Report an epoch's point on each training curve, and a checkpoint to resume from.

        `number` counts from 1 up to `epochs`. A search prunes by the curve named `val_top1`, so
        this call may not return. An interrupted fit gets its last `checkpoint` back in `Fitting`.
        """

    def picture(self, name: str, image: Image) -> None:
        """Save a uint8 image under this name, beside the trial's results."""


@dataclass(frozen=True)
class Fitting:
    """Everything that `Method.fit` may use. It never holds a test sample."""

    train: Labelled
    validation: Labelled | None = None
    """Samples for curves and early stopping. None in a refit, if they are by new writers, and if
    the fold has none to spare."""
    seed: int = 0
    shared: Arrays = field(default_factory=dict)
    """The output of the method's fold stage for `train`."""
    files: Mapping[str, Path] = field(default_factory=dict)
    """The local paths of the method's `pretrained_files`, by their names."""
    source: Arrays = field(default_factory=dict)
    """The model that the method's `source` names."""
    checkpoint: Arrays = field(default_factory=dict)
    """The last checkpoint given to the journal, if this fit has been started before."""
    journal: Journal = field(default_factory=Journal)
    unlabelled: Batch | None = None
    """Images to learn from without labels, if there are any. None is from a tested page."""


@dataclass(frozen=True)
class Stage:
    """Work that trials share, such as feature extraction, whose output is cached.

    It is a pure, module-level function and its JSON arguments. Equal stages are computed once.
    """

    function: Callable[..., Arrays]
    arguments: Mapping[str, Any]
    files: Sequence[str] = ()
    """Names of the method's `pretrained_files`, whose paths are further arguments."""
    gpu: bool = False
    """Whether the function computes on a GPU when it is given one. Other stages see no GPU."""
    normalise: Normalising = False
    """Whether the function gets normalised images, which look alike whatever captured them."""
    copies: float = 0
    """If above 0, an image stage serves only training. It gets this many re-captured pieces in
    place of each image. Its output `x` becomes `x copies`, of the shape (samples, copies, ...).
    Below 1, only that share of the images get a piece, and `x copied` marks them."""
    labelled: bool = False
    """Whether a fold stage gets the training part as `Labelled`, in place of a batch. It then gets
    no image stage's output, so trials with different image stages share it."""

    def __post_init__(self) -> None:
        if not isfunction(self.function) or "<" in self.function.__qualname__:
            raise TypeError(
                "a stage's function must be defined at the top of its module, and get all that it "
                "depends on as arguments, since only those are in its key"
            )

    def among(self, files: Mapping[str, Path]) -> dict[str, Path]:
        """Select the files that this stage takes from a method's pretrained files."""
        return {name: path for name, path in files.items() if name in self.files}

    def run(self, files: Mapping[str, Path], batch: Batch | Labelled, *seed: int) -> Arrays:
        """Call the function on a batch and return its checked output. A fold stage takes a seed."""
        labels, batch = (batch, batch.batch) if isinstance(batch, Labelled) else (None, batch)
        images: Any = replace(batch, normalised=self.normalise) if self.normalise else batch
        if self.copies:
            return self._run_on_copies(files, images)
        if labels and self.labelled:
            images = replace(labels, batch=replace(images, described={}))
        return self._call(files, images, None if seed else len(batch), *seed)

    def _call(self, files: Mapping[str, Path], images: Any, rows: int | None, *seed: int) -> Arrays:
        output = self.function(images, *seed, **self.arguments, **self.among(files))
        return checked_arrays(output, self.function.__name__, rows)

    def _run_on_copies(self, files: Mapping[str, Path], batch: Batch) -> Arrays:
        # An image's own pixels decide whether it is copied, so that no fold or chunk does.
        lots = np.array([zlib.crc32(np.ascontiguousarray(each).data) for each in batch.store])
        copied, count = lots / 2**32 < self.copies, math.ceil(self.copies)
        # Even if none is, one must be described to learn the outputs' shapes.
        rows = np.flatnonzero(copied if copied.any() else lots == lots[0])
        copies = partial(training_copies, count=count, by_writing=self.normalise == "by_writing")
        pieces = (copy for image in batch.take(rows) for copy in copies(image))
        arrays = {}
        for name, array in self._call(files, pieces, len(rows) * count).items():
            whole = np.zeros((len(batch), count, *array.shape[1:]), array.dtype)
            whole[rows] = array.reshape(len(rows), *whole.shape[1:])
            whole[~copied] = 0
            arrays[f"{name} copies"] = whole
            if self.copies < 1:
                arrays[f"{name} copied"] = copied
        return arrays


@dataclass(frozen=True)
class Source:
    """An entry of the workspace, whose recommended model a method starts from."""

    name: str
    alike: Sequence[str]
    """The parameters that must be equal in the method and in its source."""


@dataclass(frozen=True)
class Appetite:
    """The resources that one trial on up to 20,000 samples and copies can use.

    A sweep that does not set `resources` derives them from this.
    """

    cpus: int = 1
    gpu: bool = False
    memory_gb: float = 0.5
    several_gpus: bool = False
    """Whether `fit` trains one model across the processes of `torch.distributed`."""


class Method(Settings):
    """A way to identify writers. Subclass it, and implement `fit` and `score`.

    Its annotated attributes are the parameters that a sweep can set, and their docstrings are the
    help. An instance is one configuration. It is frozen and is copied to workers, so all that is
    learnt must go into the model that `fit` returns. The other hooks are optional.
    """

    name: ClassVar[str]
    """The method's name in sweeps and results. It defaults to the name of the class."""
    appetite: ClassVar[Appetite] = Appetite()
    """The resources that one trial can use."""

    refit: bool = True
    """After validation, fit again on training plus validation for the test."""

    @classmethod
    def __pydantic_init_subclass__(cls, **options: Any) -> None:
        cls.name = vars(cls).get("name", cls.__name__)

    def unused_parameters(self) -> Iterable[str]:
        """Name the parameters that have no effect, given the values of the others.

        A sweep puts them back to their defaults, so that varying them makes no extra trials.
        """
        return ()

    def for_machine(self, earlier: Sequence[Mapping[str, Any]] = ()) -> Self:
        """Return this method with its hardware-dependent parameters decided.

        It is called once, as the sweep is planned, so that all workers compute alike. `earlier`
        holds the `params` of the entry's last run. Keeping to their choice lets a workspace resume
        on another machine.
        """
        return self

    def sized(self, samples: int, writers: int) -> Self:
        """Return this method with the parameters decided that depend on the amount of data.

        `samples` and `writers` count the largest training part. Results record the decided values.
        """
        return self

    def image_stages(self) -> Sequence[Stage]:
        """Return the stages that extract features from each image, once for all trials and folds.

        A stage is called as `function(images, **arguments)`. It returns named arrays with a row
        per image, which no other image may affect. `fit` and `score` find them in
        `batch.described`.
        """
        return ()

    def fold_stage(self) -> Stage | None:
        """Return a stage that learns from a fold's training samples, or None.

        It is called as `function(batch, seed, **arguments)`, once for all the trials that declare
        it alike, with no labels unless it asks for them. `fit` finds the named arrays that it
        returns in `fitting.shared`.
        """
        return None

    def training_warps(self) -> Sequence[Warp]:
        """Return the warps that augment the training part, which holds each sample under each."""
        return (NO_WARP,)

    def pretrained_files(self) -> Mapping[str, HubFile | Path]:
        """Return the hub or local files that the method needs, each under a name of its choice.

        They are fetched before any trial starts, and their content is part of every result's key.
        `fit` finds their paths in `fitting.files`.
        """
        return {}

    def source(self) -> Source | None:
        """Return the entry whose trained model this method starts from, or None.

        `fit` finds that model in `fitting.source`.
        """
        return None

    @abstractmethod
    def fit(self, fitting: Fitting) -> Arrays:
        """Train on `fitting.train` and return the model as named arrays, which `score` receives.

        The arrays are stored and exported as safetensors, so they must be numeric. All randomness
        must follow from `fitting.seed`.
        """

    @abstractmethod
    def score(self, model: Arrays, batch: Batch) -> Matrix:
        """Return a (samples, writers) array of finite scores, in which higher is likelier.

        `model` is what `fit` returned, and column `i` is the writer numbered `i` in its training
        part. A sample's scores must not depend on the other samples in the batch.
        """

    def embed(self, model: Arrays, batch: Batch) -> Matrix:
        """Return (samples, dimensions) vectors whose cosines say how alike two samples' hands are.

        They serve benchmarks of new writers, and an exported model's nearest samples. The default
        is each sample's standardised scores.
        """
        return standardise_rows(self.score(model, batch))

    def embedding_parts(self, model: Arrays) -> Mapping[str, int]:
        """Return the names and widths, in order, of up to five parts that `embed` joins.

        An export may then turn strangers down by only some of them, if that works better.
        """
        return {}
