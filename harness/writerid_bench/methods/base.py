"""The method interface.

A method is its parameters and two pure functions: `fit` makes a model, which is named arrays, and
`score` applies one. Work that trials have in common is declared as stages. The harness does all
the running, storing and ranking.
"""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from inspect import isfunction
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np

from writerid_bench.arrays import Arrays, Image, Indices, Matrix, checked_arrays, standardise_rows
from writerid_bench.data.image_store import ImageStore
from writerid_bench.imaging.warp import NO_WARP, Warp
from writerid_bench.nn.weights import HubFile
from writerid_bench.settings import Settings

WATCHED_CURVE = "val_top1"


@dataclass(frozen=True)
class Batch:
    """Samples without labels: those of `store` under the first warp, then under the next."""

    store: ImageStore
    described: Arrays = field(default_factory=dict)
    """What the method's image stages gave, a row per sample."""
    warps: Sequence[Warp] = (NO_WARP,)

    def __len__(self) -> int:
        return len(self.store) * len(self.warps)

    def __iter__(self) -> Iterator[Image]:
        for warp in self.warps:
            yield from map(warp.apply, self.store)

    def take(self, rows: Indices) -> "Batch":
        """Those images of the store, under every warp."""
        copies = (len(self.store) * np.arange(len(self.warps))[:, None] + rows).ravel()
        described = {name: array[copies] for name, array in self.described.items()}
        return Batch(self.store.take(rows), described, self.warps)


@dataclass(frozen=True)
class Labelled:
    batch: Batch
    writers: Indices
    """From 0 up. In a training part, every number occurs."""
    texts: Sequence[str]
    """Empty strings where the text is unknown."""


class Journal:
    """Takes what a fit has to show while it runs. This base keeps nothing."""

    def epoch(
        self, number: int, epochs: int, values: Mapping[str, float], checkpoint: Arrays
    ) -> None:
        """A point on each training curve, and the state to resume from if the fit is cut short.

        Epochs count from 1. A search prunes by the curve named WATCHED_CURVE.
        """

    def picture(self, name: str, image: Image) -> None:
        """Kept beside the trial's results."""


@dataclass(frozen=True)
class Fitting:
    """All that one fit may use."""

    train: Labelled
    validation: Labelled | None = None
    """None in a refit, which trains on it, and where its writers are not those of `train`."""
    seed: int = 0
    shared: Arrays = field(default_factory=dict)
    """What the method's fold stage gave for `train`."""
    files: Mapping[str, Path] = field(default_factory=dict)
    """Where the method's `pretrained_files` lie."""
    source: Arrays = field(default_factory=dict)
    """The model that the method's `source` names."""
    checkpoint: Arrays = field(default_factory=dict)
    """The last one given to the journal, if this fit has been started before."""
    journal: Journal = field(default_factory=Journal)


@dataclass(frozen=True)
class Stage:
    """A pure, module-level function and its JSON arguments. Equal stages are computed once."""

    function: Callable[..., Arrays]
    arguments: Mapping[str, Any]
    files: Sequence[str] = ()
    """Names of the method's `pretrained_files`, whose paths are further arguments."""
    gpu: bool = False
    """Whether the function computes on a GPU when it is given one. Other stages see no GPU."""

    def __post_init__(self) -> None:
        if not isfunction(self.function) or "<" in self.function.__qualname__:
            raise TypeError(
                "a stage's function must be defined at the top of its module, and get all that it "
                "depends on as arguments, since only those are in its key"
            )

    def among(self, files: Mapping[str, Path]) -> dict[str, Path]:
        return {name: path for name, path in files.items() if name in self.files}

    def run(self, files: Mapping[str, Path], batch: Batch, *seed: int) -> Arrays:
        """Only a fold stage takes a seed."""
        output = self.function(batch, *seed, **self.arguments, **self.among(files))
        return checked_arrays(output, self.function.__name__, None if seed else len(batch))


@dataclass(frozen=True)
class Source:
    """An entry of the workspace, whose recommended model a method starts from."""

    name: str
    alike: Sequence[str]
    """The parameters in which the two must agree."""


@dataclass(frozen=True)
class Appetite:
    """What one trial on up to 20,000 samples can use, from which its default resources follow."""

    cpus: int = 1
    gpu: bool = False
    memory_gb: float = 0.5
    several_gpus: bool = False
    """Whether `fit` trains one model across the processes of `torch.distributed`."""


class Method(Settings):
    name: ClassVar[str]
    """Default: the class's."""
    appetite: ClassVar[Appetite] = Appetite()

    refit: bool = True
    """After validation, fit again on training plus validation for the test."""

    @classmethod
    def __pydantic_init_subclass__(cls, **options: Any) -> None:
        cls.name = vars(cls).get("name", cls.__name__)

    def unused_parameters(self) -> Iterable[str]:
        """Names the parameters that have no effect, given the values of the others.

        A sweep puts them back to their defaults, so that varying them makes no extra trials.
        """
        return ()

    def for_machine(self, earlier: Sequence[Mapping[str, Any]] = ()) -> Self:
        """This method with whatever depends on the hardware decided, once, for every worker.

        `earlier` holds the `params` of the entry's last run. Keeping to their choice lets a
        workspace resume on another machine.
        """
        return self

    def sized(self, samples: int, writers: int) -> Self:
        """With what depends on the largest training part decided, so that `params` shows it."""
        return self

    def image_stages(self) -> Sequence[Stage]:
        """`function(images, **arguments)`: a row per image, which no other image may affect."""
        return ()

    def fold_stage(self) -> Stage | None:
        """`function(batch, seed, **arguments)`: something learnt from unlabelled training rows."""
        return None

    def training_warps(self) -> Sequence[Warp]:
        """The training part holds a copy of each sample under each of these."""
        return (NO_WARP,)

    def pretrained_files(self) -> Mapping[str, HubFile]:
        """Fetched before any trial starts, and part of every result's key."""
        return {}

    def source(self) -> Source | None:
        return None

    @abstractmethod
    def fit(self, fitting: Fitting) -> Arrays:
        """The model."""

    @abstractmethod
    def score(self, model: Arrays, batch: Batch) -> Matrix:
        """(samples, writers): higher is likelier."""

    def embed(self, model: Arrays, batch: Batch) -> Matrix:
        """(samples, dimensions), to compare new writers' samples by cosine. Default: the scores."""
        return standardise_rows(self.score(model, batch))
