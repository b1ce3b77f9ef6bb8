"""The pydantic models of a sweep file: `Sweep`, its entries, and its search and resources."""

from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    ValidationError,
    ValidationInfo,
    WithJsonSchema,
    field_validator,
    model_validator,
)
from pydantic.json_schema import SkipJsonSchema
from pydantic_core import to_jsonable_python

from writerid_bench.config.search_spaces import SearchSpace
from writerid_bench.config.validation_errors import validation_messages
from writerid_bench.data.locations import ExistingFolder, sweep_folder
from writerid_bench.data.readers import parse_reader
from writerid_bench.data.readers.base import Reader
from writerid_bench.data.readers.synthetic import Synthetic
from writerid_bench.errors import InputError, suggestion
from writerid_bench.imaging.captures import Capture
from writerid_bench.imaging.conditions import NAMED_CONDITIONS, STANDARD, conditions_of
from writerid_bench.imaging.warp import NO_WARP, Warp
from writerid_bench.methods.base import Method
from writerid_bench.methods.plugins import find_method, method_names
from writerid_bench.methods.registry import METHODS
from writerid_bench.protocols.benchmark import named_benchmarks
from writerid_bench.protocols.fold_assignment import DEFAULT_FOLDS
from writerid_bench.protocols.protocol import Protocol, ShotsGrid
from writerid_bench.protocols.unlabelled import UnlabelledFolder
from writerid_bench.settings import BadSetting, Settings, chosen, refuse_unknown
from writerid_bench.source import is_ours

MAX_TRIALS = 100_000
CONDITION_NAMES = [STANDARD, *NAMED_CONDITIONS]

Name = Annotated[str, Field(min_length=1, max_length=200, pattern=r"^[^\x00-\x1f\x7f-\x9f]*$")]
WithoutRepeats = AfterValidator(lambda items: list(dict.fromkeys(items)))
OneOrMore = BeforeValidator(lambda given: given if isinstance(given, list) else [given])
ConditionName = Annotated[str, WithJsonSchema({"enum": [*CONDITION_NAMES]})]


class Search(Settings):
    """The `search` section of a sweep file, which says how hyperparameters are searched."""

    algorithm: Literal["grid", "random", "optuna"] = "grid"
    """The hyperparameter search algorithm. Distributions need `random` or `optuna`."""
    samples: int = Field(8, ge=1)
    """The number of draws from each entry's distributions, which under `optuna` is per fold. Each
    draw is tried at every point of the entry's grid."""
    seed: int = Field(0, ge=0)
    """The seed for drawing hyperparameters from distributions."""
    batch: int = Field(4, ge=1)
    """The number of draws that `optuna` makes at a time in each fold."""
    pruning: Literal["none", "asha"] = "none"
    """Early stopping of trials: `asha` stops a network whose validation score is behind those of
    the others in its entry and fold."""
    grace_epochs: int = Field(1, ge=1)
    """The epoch of ASHA's first rung, before which no trial is pruned."""
    reduction: int = Field(4, ge=2)
    """ASHA keeps the best 1/reduction of the trials at each rung, and each rung comes after
    `reduction` times as many epochs as the last."""
    budget_seconds: float | None = Field(None, gt=0)
    """The fitting time after which an entry starts no more configurations in a fold."""

    @property
    def adaptive(self) -> bool:
        """Whether the folds may differ in the configurations that they finish."""
        return self.algorithm == "optuna" or self.pruning != "none" or bool(self.budget_seconds)

    @property
    def draws_at_once(self) -> int:
        """The number of draws that can be made before any result is known."""
        return min(self.batch, self.samples) if self.algorithm == "optuna" else self.samples


class Resources(Settings):
    """The `resources` section of a sweep file: a trial's CPUs, GPUs, time limit and retries."""

    cpus_per_trial: int | None = Field(None, ge=1)
    """The CPU cores that each trial reserves, which is also its number of threads. Default: chosen
    from the method, the machines and the sweep's size."""
    gpus_per_trial: float | None = Field(None, ge=0)
    """The GPUs that each trial reserves if its method can use them: a fraction of one, or several.
    Default: 1 if there are any, or less once a trial has been measured to need little memory."""
    time_limit_seconds: float | None = Field(None, gt=0)
    """The time after which a trial, or a task of a shared stage, is killed and counts as failed."""
    retries: int = Field(2, ge=0, le=100)
    """How many times a trial or task is retried after its worker or node is lost."""

    @field_validator("gpus_per_trial")
    @classmethod
    def _whole_above_one(cls, gpus: float | None) -> float | None:
        if gpus and ((gpus > 1 and gpus % 1) or gpus < 0.01):
            raise ValueError("should be 0, a fraction from 0.01 to 1, or a whole number")
        return gpus


class Entry(Settings):
    """One item of a sweep's `methods` list: a method and a search space of its parameters."""

    kind: SkipJsonSchema[type[Method]]
    name: Name
    parameters: dict[str, Any]
    folder: SkipJsonSchema[Path] = Path()
    """The folder from which relative paths among the parameters start."""

    @property
    def method(self) -> str:
        """The name of the entry's method, such as `style_svm`."""
        return self.kind.name

    @cached_property
    def space(self) -> SearchSpace:
        """The search space that the entry's parameters describe."""
        return SearchSpace(self.parameters)

    def configurations(self, search: Search) -> list[Method]:
        """Return the configured method for each point of a grid search or a random search."""
        return list(map(self.method_at, self.space.points(search.samples, search.seed)))

    def method_at(self, point: dict[str, Any]) -> Method:
        """Return the method with the point's values, and defaults for those without effect."""
        method = self.kind.model_validate(point, context={"folder": self.folder})
        fields = self.kind.model_fields
        defaults = {
            name: fields[name].get_default(call_default_factory=True)
            for name in _unused(method)
            if not fields[name].is_required()
        }
        return method.model_copy(update=defaults)

    def varied(self, method: Method) -> list[str]:
        """Return the names of the searched parameters that affect this configuration."""
        return [name for name in self.space.varied if name not in _unused(method)]


def _unused(method: Method) -> list[str]:
    """Return the parameters without effect, checking what a user's `unused_parameters` gives."""
    if is_ours(method.unused_parameters.__module__) and not is_ours(type(method).__module__):
        # A subclass may use a parameter that the built-in method leaves unused.
        return []
    try:
        names = list(method.unused_parameters())
        refuse_unknown(names, type(method).model_fields)
    except Exception as error:
        where = f"{type(method).__name__}.unused_parameters"
        raise InputError(f"{where} must give a list of parameters' names: {error}") from error
    return names


def _entry(given: Any, info: ValidationInfo) -> Entry:
    if not isinstance(given, dict) or "method" not in given:
        of_any = (name for method in METHODS.values() for name in method.model_fields)
        refuse_unknown(given if isinstance(given, dict) else (), ["method", "name", *of_any])
        raise BadSetting(f"needs a 'method' key, set to one of: {', '.join(method_names())}")
    try:
        method = find_method(str(given["method"]), sweep_folder(info))
    except InputError as error:
        raise BadSetting(str(error), "method") from error
    refuse_unknown(given, ["method", "name", *method.model_fields])
    parameters = {key: value for key, value in given.items() if key in method.model_fields}
    space = SearchSpace(parameters)
    if space.size(draws=1) > MAX_TRIALS:
        raise BadSetting(f"its grids make too many trials; the limit is {MAX_TRIALS:,}")
    space.check(method.model_validate)
    name = given.get("name", method.name)
    return Entry(kind=method, name=name, parameters=parameters, folder=sweep_folder(info))


def _condition(given: Any) -> str | Capture:
    if isinstance(given, dict | Capture):
        return Capture.model_validate(given)
    if not isinstance(given, str):
        raise BadSetting(f"should be '{STANDARD}', a condition's name, or settings: {{jpeg: 30}}")
    if given not in CONDITION_NAMES:
        raise BadSetting(f"unknown condition '{given}'. {suggestion(given, CONDITION_NAMES)}")
    return given


class Sweep(Settings):
    """A sweep file: the dataset, the protocol, and the methods to compare on them."""

    name: Name
    """The sweep's name. Running a sweep again under the same name resumes or extends it. Default:
    the file's name."""
    benchmark: str | None = None
    """The name of a benchmark that ships with the package, in place of `dataset` and `protocol`."""
    dataset: Reader = Synthetic()
    """The handwriting to train and test on. Default: synthetic handwriting."""
    protocol: Protocol = Protocol()
    """How the dataset is split into training, validation and test samples."""
    unlabelled: ExistingFolder | None = None
    """A folder of handwriting without labels, for the methods that can learn from it."""
    seeds: Annotated[list[Annotated[int, Field(ge=0, lt=2**32)]], OneOrMore, WithoutRepeats] = (
        Field([0], min_length=1)
    )
    """The random seeds for training. Each configuration is fitted once per fold and seed."""
    test_warp: Annotated[list[Warp], OneOrMore, WithoutRepeats] = Field([NO_WARP], min_length=1)
    """The elastic warps to apply to the test images. Each trial is scored once under each warp."""
    test_conditions: Annotated[
        list[Annotated[ConditionName | Capture, BeforeValidator(_condition)]], OneOrMore
    ] = Field([])
    """Other captures of the test images, such as `photo`, `{jpeg: 30}` or the `standard` set. Each
    trial is also scored once under each of them, without a warp."""
    methods: list[Annotated[Entry, BeforeValidator(_entry)]] = Field(min_length=1)
    """The entries to compare. Each is a method with fixed or searched parameters."""
    search: Search = Search()
    """How configurations are chosen from each entry's search space."""
    resources: Resources = Resources()
    """The CPUs and GPUs that each trial reserves, and how long it may take."""

    @cached_property
    def test_warps(self) -> list[Warp]:
        """All that a trial is scored under, each once: the test warps, and then the conditions."""
        conditions = (each for given in self.test_conditions for each in conditions_of(given))
        return list(dict.fromkeys([*self.test_warp, *conditions]))

    @property
    def readers(self) -> list[Reader]:
        """The reader of the dataset, and then that of any test dataset."""
        return [self.dataset, *filter(None, [self.protocol.test_dataset])]

    def refuse_to_write(self, target: Path, option: str) -> None:
        """Raise `InputError` if `target`, which `option` chose, lies inside the sweep's data."""
        folders = [UnlabelledFolder(path=self.unlabelled)] if self.unlabelled else []
        for reader in [*self.readers, *folders]:
            reader.refuse_to_write(target, option)

    @property
    def shots_grid(self) -> tuple[int, ...]:
        """The points of the sweep's learning curve, of which most sweeps have none."""
        return self.protocol.shots.grid if isinstance(self.protocol.shots, ShotsGrid) else ()

    def at_shots(self, shots: int) -> "CurveSweep":
        """Return the sweep of one point of this sweep's learning curve."""
        fields = {name: getattr(self, name) for name in Sweep.model_fields}
        fields["protocol"] = self.protocol.model_copy(update={"shots": shots})
        return CurveSweep.model_construct(**fields)

    def resolved(self) -> dict[str, Any]:
        """Return the sweep as a file would hold it, with its defaults but not the methods'."""
        values = self.model_dump(mode="json", exclude={"methods"}, serialize_as_any=True)
        entries = [{"method": it.method, "name": it.name, **it.parameters} for it in self.methods]
        unused = ("dataset", "protocol") if self.benchmark else ("benchmark",)
        kept = {key: value for key, value in values.items() if key not in unused}
        return kept | {"methods": to_jsonable_python(entries, fallback=str)}

    @model_validator(mode="before")
    @classmethod
    def _named_benchmark(cls, given: Any) -> Any:
        if not isinstance(given, dict) or given.get("benchmark") is None:
            return given
        named = chosen(given, "benchmark", named_benchmarks())
        for section in ("dataset", "protocol"):
            if section in given:
                raise BadSetting(
                    f"the benchmark {named.name} has its own, and would not be itself with "
                    "another. Remove this or `benchmark`",
                    section,
                )
        return given | {"dataset": named.dataset, "protocol": named.protocol}

    @field_validator("dataset", mode="before")
    @classmethod
    def _reader(cls, given: Any, info: ValidationInfo) -> Any:
        return parse_reader(given, info)

    @model_validator(mode="after")
    def _binarised_alike(self) -> Self:
        if len({reader.binarise for reader in self.readers}) > 1:
            message = "a model is tested on images like those it learnt. Set `binarise` in both"
            raise BadSetting(f"{message} datasets or in neither", "protocol", "test_dataset")
        return self

    @model_validator(mode="after")
    def _entries_fit_together(self) -> Self:
        names = set()
        for number, entry in enumerate(self.methods):
            if entry.name in names:
                message = f"two entries are named '{entry.name}'. Give each its own name"
                raise BadSetting(message, "methods", number)
            names.add(entry.name)
            if self.search.algorithm == "grid" and (drawn := entry.space.distributions):
                raise BadSetting(
                    f"grid search cannot draw from {drawn[0].kind}. List the values with "
                    "{grid: [...]}, or add `search: {algorithm: random}`",
                    *("methods", number, *drawn[0].key_path),
                )
        return self

    @model_validator(mode="after")
    def _expands(self) -> Self:
        configurations = sum(entry.space.size(self.search.samples) for entry in self.methods)
        trials = configurations * len(self.seeds) * (self.protocol.folds or DEFAULT_FOLDS)
        trials *= len(self.shots_grid) or 1
        if trials > MAX_TRIALS:
            raise BadSetting(
                f"these make {trials:,} trials, and the limit is {MAX_TRIALS:,}. "
                "Shrink the grids, seeds or search.samples",
                "methods",
            )
        for number, entry in enumerate(self.methods):
            try:
                entry.configurations(self.search)
            except ValidationError as error:
                ((keys, message), *_) = validation_messages(error, entry.parameters).items()
                raise BadSetting(message, "methods", number, *keys) from error
        return self


class CurveSweep(Sweep):
    """One point of a learning curve, which runs as a sweep of its own with one value of `shots`."""
