from dataclasses import replace
from pathlib import Path

import pytest

from tests.folders import WILLS, write_image
from writerid_bench.data.dataset import load_dataset
from writerid_bench.data.readers import READERS
from writerid_bench.protocols.benchmark import ExpectedSize, load_benchmark, named_benchmarks
from writerid_bench.protocols.protocol import Protocol

ROOT = Path(__file__).parents[2]


def reader_of(name, **keys):
    dataset = named_benchmarks()[name].dataset | keys
    return READERS[dataset["format"]].model_validate(dataset)


def test_every_benchmark_file_is_linked_into_the_package():
    assert set(named_benchmarks()) == {path.stem for path in ROOT.glob("benchmarks/*.yaml")}


@pytest.mark.parametrize("name", named_benchmarks())
def test_every_benchmark_is_valid_and_documented(name, tmp_path, monkeypatch):
    for variable in ("IAM", "CVL", "CERUG", "FIREMAKER", "AHAWP", "ICFHR2012", "WILLS"):
        monkeypatch.setenv(variable, str(tmp_path))
    assert reader_of(name)
    assert Protocol.model_validate(named_benchmarks()[name].protocol).split
    assert f"`{name}`" in (ROOT / "docs/benchmarks.md").read_text()


@pytest.mark.parametrize(
    ("whole", "shortfall"),
    [
        (ExpectedSize(writers=8, pages=32, images=256), None),
        (ExpectedSize(writers=657, pages=1539, images=115_318), "8 of 657 writers"),
        (ExpectedSize(writers=8, pages=33, images=256), "32 of 33 pages"),
        (ExpectedSize(writers=8, images=1000), "256 of 1,000 images"),
        (ExpectedSize(writers=8, images=255), "256 images, not 255"),
        (ExpectedSize(writers=8), "256 images, whole size unconfirmed"),
    ],
)
def test_a_partial_copy_has_a_shortfall(dataset, whole, shortfall):
    named = named_benchmarks()["synthetic"].model_copy(update={"whole": whole})
    assert named.shortfall(dataset) == shortfall
    assert named.shortfall(replace(dataset, samples=dataset.samples[1:])) == shortfall


def test_the_synthetic_benchmark_is_whole(dataset):
    listed = reader_of("synthetic").listing().samples
    assert named_benchmarks()["synthetic"].shortfall(replace(dataset, present=listed)) is None


def test_the_real_icfhr2012_is_whole_and_tests_its_strangers(real_data, tmp_path):
    if not (path := real_data / "icfhr2012").is_dir():
        pytest.skip("WRITERID_DATA has no icfhr2012/")
    reader = reader_of("icfhr2012", path=path)
    benchmark = load_benchmark(reader, Protocol(), tmp_path, "icfhr2012", keep=False)
    (fold,) = benchmark.split.folds
    assert (benchmark.shortfall, benchmark.dataset.skipped, benchmark.split.strangers) == (
        None,
        [],
        6,
    )
    assert (len(fold.fitted), len(fold.test)) == (408, 222)


def test_the_wills_test_every_page_that_has_a_partner(tmp_path):
    pages = [(will, page) for will in range(15) for page in range(2 + will % 3 if will else 1)]
    for will, page in pages:
        write_image(tmp_path / "wills" / WILLS.format(w=will, p=page), will, page, 0)
    named, reader = named_benchmarks()["wills"], reader_of("wills", path=tmp_path / "wills")
    split = load_benchmark(reader, Protocol(**named.protocol), tmp_path / "cache").split
    assert (split.retrieval, list(split.left_out)) == (True, ["AN_000"])
    assert len({row for fold in split.folds for row in fold.test}) == len(pages) - 1


def test_the_real_ahawp_is_whole(real_data, tmp_path):
    ahawp = load_dataset(reader_of("ahawp-page", path=real_data / "ahawp"), tmp_path, keep=False)
    assert named_benchmarks()["ahawp-page"].shortfall(ahawp) is None
