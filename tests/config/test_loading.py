import jsonschema
import pytest
from ruamel.yaml import YAML

from writerid_bench.config.loading import find_sweep, load_sweep, ready_sweeps
from writerid_bench.config.schema import sweep_schema
from writerid_bench.errors import InputError

ENTRY = "methods:\n  - method: style_svm\n"


@pytest.fixture
def load(tmp_path):
    def load(text, *overrides, encoding="utf-8"):
        (tmp_path / "mine.yaml").write_bytes(text.encode(encoding))
        return load_sweep(tmp_path / "mine.yaml", overrides)

    return load


def configurations(sweep, entry=0):
    return sweep.methods[entry].configurations(sweep.search)


def test_the_least_sweep_is_one_method_on_synthetic_data(load):
    sweep = load(ENTRY)
    assert (sweep.name, sweep.dataset.format, sweep.methods[0].name) == (
        "mine",
        "synthetic",
        "style_svm",
    )


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_reads_the_same_however_it_was_saved(load, encoding):
    sweep = load(f"name: خط\n{ENTRY}    C: 1e-3\n".replace("\n", "\r\n"), encoding=encoding)
    assert (sweep.name, configurations(sweep)[0].C) == ("خط", 0.001)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"{ENTRY}    topcs: 5", r"line 3: methods\.0\.topcs: .*Did you mean 'topics'"),
        (f"{ENTRY}protocl: {{}}", r"line 3: .*Did you mean 'protocol'"),
        (f"{ENTRY}protocol:\n  split: page\n  fold: 3", r"line 5: .*Did you mean 'folds'"),
        (f"{ENTRY}    warp: {{alfa: 3}}", r"line 3: .*Did you mean 'alpha'"),
        (f"{ENTRY}    C: {{gird: [1]}}", r"line 3: .*Did you mean 'grid'"),
        (f"{ENTRY}    styles: k-means", r"line 3: .*Did you mean 'kmeans'"),
        (f"{ENTRY}    topics: [5, 10]", r"line 3: .*write \{grid"),
        (f"{ENTRY}    topics: {{grid: [5, 1]}}", r"line 3: .*greater than or equal to 2, not 1"),
        (f"{ENTRY}    C: {{uniform: [1, 2]}}", r"line 3: .*algorithm: random"),
        (f"{ENTRY}    C: {{uniform: [-1, 9]}}\nsearch: {{algorithm: random}}", "greater than 0"),
        (f"{ENTRY}    C: {{loguniform: [0, 1]}}", "bounds above 0"),
        (f"{ENTRY}    C: {{grid: []}}", "needs a list"),
        (f"{ENTRY}    C: .nan", "finite"),
        (f"{ENTRY}    C: 1\n    C: 2", r"line 4: .*duplicate key"),
        (f"{ENTRY}    warp: {{alpha: {{grid: [0, 30]}}}}", "needs alpha and sigma"),
        (f"{ENTRY}  - method: style_svm", "line 3: .*two entries are named 'style_svm'"),
        ("methods:\n  - method: style-svn", "line 2: .*Did you mean 'style_svm'"),
        ("methods:\n  - metod: style_svm", "line 2: .*Did you mean 'method'"),
        (f"{ENTRY}dataset: {{format: aim}}", "line 3: .*Did you mean 'iam'"),
        (f"{ENTRY}dataset: {{format: iam}}", "line 3: dataset: needs the key 'path'"),
        (f"{ENTRY}dataset: {{format: iam, path: gone}}", "line 3: .*there is no folder .*gone"),
        (f"{ENTRY}dataset:\n  format: iam\n  path: ${{UNSET_X}}", "line 5: .*UNSET_X is not set"),
        (f"{ENTRY}seeds: {list(range(20_001))}", "limit is 100,000"),
        (f"{ENTRY}dataset: {{format: iam, path: ~typo/iam}}", "no folder .*~typo"),
        (f"{ENTRY}protocol:", "line 3: protocol: is empty"),
        (f"name:\xa0x\n{ENTRY}", "no-break spaces"),
        ("methods:\n\t- method: style_svm", "line 2: .*replace its tabs with spaces"),
        (f"```yaml\n{ENTRY}```", "line 1: .*remove the ``` lines"),
        ("name: x", "needs the key 'methods'"),
        ("methods: [", "not valid YAML"),
        ("", "must hold keys"),
        ("a: &a [*a]", "not valid YAML"),
        pytest.param("#" * 300_000, "over 256 KB", id="large"),
    ],
    ids=lambda value: value[-30:],
)
def test_a_mistake_is_named_with_its_line_and_fix(load, text, message):
    with pytest.raises(InputError, match=message):
        load(text)


def test_paths_are_relative_to_the_file_and_expanded(load, tmp_path, monkeypatch):
    (tmp_path / "data").mkdir()
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("FOLDER", "data")
    for path in ("data", "~/data", "${FOLDER}"):
        assert (
            load(f"{ENTRY}dataset: {{format: iam, path: '{path}'}}").dataset.path
            == tmp_path / "data"
        )


def test_set_takes_dotted_paths_and_yaml_values(load):
    text = "methods:\n  - &a {method: style_svm, C: {grid: [1, 2]}}\n  - {<<: *a, name: other}"
    sweep = load(text, "methods.0.C.grid.0=3", "protocol.folds=3", "seeds=[4, 5]")
    assert [[each.C for each in configurations(sweep, n)] for n in (0, 1)] == [[3, 2], [1, 2]]
    assert (sweep.protocol.folds, sweep.seeds) == (3, [4, 5])


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("methods.0.c=3", "Did you mean 'C'"),
        ("protocl.folds=3", "Did you mean 'protocol'"),
        ("methods.1.C=3", "items 0 to 0"),
        ("seeds", "KEY=VALUE"),
    ],
)
def test_a_mistake_in_set_names_the_flag(load, override, message):
    with pytest.raises(InputError, match=f"^--set {override}: .*{message}"):
        load(ENTRY, override)


def test_random_search_is_draws_times_grid_and_can_be_extended(load):
    text = f"{ENTRY}    C: {{loguniform: [0.1, 100]}}\n    topics: {{grid: [5, 10]}}\n"
    text += "search: {algorithm: random, samples: 4}"
    first = configurations(load(text))
    assert len(set(first)) == 8
    assert set(first) < set(
        configurations(load(text, "search.samples=6", "methods.0.topics.grid=[3, 5, 10]"))
    )
    assert not set(first) & set(configurations(load(text, "search.seed=1")))


def test_distributions_mean_what_they_mean_in_ray_tune(load):
    spaces = "C: {loguniform: [0.01, 100]}, gamma: {uniform: [1, 3]}, topics: {randint: [2, 5]}"
    entry = f"{{method: style_svm, {spaces}, styles: {{choice: [lda, kmeans]}}}}"
    drawn = configurations(load(f"methods: [{entry}]\nsearch: {{algorithm: random, samples: 400}}"))
    assert {(each.topics, each.styles) for each in drawn} == {
        (t, s) for t in (2, 3, 4) for s in ("lda", "kmeans")
    }
    assert sum(each.C < 1 for each in drawn) == pytest.approx(200, abs=30)
    assert sum(each.gamma < 2 for each in drawn) == pytest.approx(200, abs=30)


@pytest.mark.parametrize("name", ready_sweeps())
def test_every_ready_sweep_loads_and_fits_the_schema(name, tmp_path, monkeypatch):
    for variable in ("IAM", "AHAWP"):
        monkeypatch.setenv(variable, "data")
    (tmp_path / "data").mkdir()
    monkeypatch.chdir(tmp_path)
    assert load_sweep(find_sweep(name)).methods
    jsonschema.validate(YAML(typ="safe").load(find_sweep(name)), sweep_schema())


@pytest.mark.parametrize(
    "wrong", [{"topcs": 3}, {"topics": {"grid": ["many"]}}, {"styles": {"uniform": [1, 2]}}]
)
def test_the_schema_refuses_what_the_loader_does(wrong):
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"methods": [{"method": "style_svm", **wrong}]}, sweep_schema())


def nested_aliases(form):
    lines = ["a0: &a0 {x: 1, y: 2}"]
    lines += [f"a{n}: &a{n} " + form % ", ".join([f"*a{n - 1}"] * 10) for n in range(1, 11)]
    return "\n".join(lines)


EXCESSES = {
    "merges": (nested_aliases("{<<: [%s]}"), "expands to over 100,000 values"),
    "lists": (nested_aliases("[%s]"), "expands to over 100,000 values"),
    "long text": (f"a: &a {'x' * 20_000}\nb: [{'*a, ' * 600}]", "expands to over"),
    "merge of itself": ("a: &a {<<: *a}", "line 1: .*an alias contains itself"),
    "brackets": ("a: " + "[" * 2000, "over 50 levels deep"),
    "decimal": ("a: " + "9" * 5000, "line 1: a number may have at most 100 digits"),
    "hexadecimal": ("a: 0x" + "f" * 5000, "at most 100 digits"),
    "wrong tag": ("a: !!bool maybe", "not valid YAML"),
    "list as key": ("{[[a]]: 1}", "not valid YAML"),
}


@pytest.mark.parametrize(("text", "message"), EXCESSES.values(), ids=EXCESSES)
def test_yaml_that_would_hang_or_crash_is_refused_in_a_file_and_in_set(load, text, message):
    with pytest.raises(InputError, match=message):
        load(text)
    with pytest.raises(InputError, match=message):
        load(ENTRY, f"name={text}")


@pytest.mark.parametrize(
    "overrides",
    [
        [f"methods.0.{key}={{grid: {list(range(2, 400))}}}" for key in ("C", "topics")],
        ["methods.0.C={uniform: [1, 2]}", f"search={{algorithm: optuna, samples: {10**30}}}"],
    ],
    ids=["grids", "samples"],
)
def test_too_many_trials_are_refused_before_they_are_listed(load, overrides):
    with pytest.raises(InputError, match="limit is 100,000"):
        load(ENTRY, *overrides)


class TestAParameterWithKeys:
    @pytest.fixture
    def values(self, load, tmp_path):
        (tmp_path / "net.py").write_text(
            "from writerid_bench.methods.texture import Texture\n"
            "from writerid_bench.settings import Settings\n"
            "class Shape(Settings):\n    widths: list[int] = [4]\n"
            "class Net(Texture):\n    net: dict = {}\n    shape: Shape = Shape()\n"
        )

        def values(key, text):
            sweep = load(f"methods: [{{method: 'net.py:Net', {key}: {text}}}]")
            return [each.model_dump()[key] for each in configurations(sweep)]

        return values

    @pytest.mark.parametrize(
        "value", [{"widths": [8, 16]}, {"grids": [2, 4]}, {"grid": [4, 4], "depth": 2}]
    )
    def test_is_one_value(self, values, value):
        assert values("net", value) == [value]

    @pytest.mark.parametrize("key", ["net", "shape"])
    def test_may_hold_a_space_or_be_listed_in_one(self, values, key):
        both = [{"widths": [8]}, {"widths": [8, 16]}]
        assert values(key, "{widths: {grid: [[8], [8, 16]]}}") == both
        assert values(key, {"grid": both}) == both

    @pytest.mark.parametrize(
        ("key", "text", "message"),
        [
            ("shape", "{widht: [8]}", "Did you mean 'widths'"),
            ("shape", "{widths: {grdi: [[8]]}}", "Did you mean 'grid'"),
            ("shape", "{grdi: [{widths: [8]}]}", "Did you mean 'grid'"),
            ("shrinkage", "{grdi: [0.1]}", "Did you mean 'grid'"),
            ("shrinkage", "{values: [0.1]}", r"write \{grid"),
            ("shrinkage", "{grid: [0.1], seed: 1}", "grid must be the only key"),
        ],
    )
    def test_has_its_mistakes_named(self, values, key, text, message):
        with pytest.raises(InputError, match=message):
            values(key, text)
