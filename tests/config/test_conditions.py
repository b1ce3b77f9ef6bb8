import jsonschema
import pytest
from ruamel.yaml import YAML

from writerid_bench.config.loading import load_sweep
from writerid_bench.config.schema import sweep_schema
from writerid_bench.errors import InputError
from writerid_bench.imaging.captures import STANDARD_CAPTURES


@pytest.fixture
def file_with(tmp_path):
    def write(conditions):
        text = f"methods: [{{method: style_svm}}]\ntest_conditions: {conditions}"
        (tmp_path / "mine.yaml").write_text(text)
        return tmp_path / "mine.yaml"

    return write


@pytest.fixture(scope="module")
def schema():
    return jsonschema.Draft202012Validator(sweep_schema())


@pytest.mark.parametrize(
    ("given", "names"),
    [
        ("[]", ["none"]),
        ("standard", ["none", *STANDARD_CAPTURES]),
        ("{jpeg: 30}", ["none", "jpeg=30"]),
        (
            "[negative, standard, bilevel, {bilevel: true}]",
            ["none", "negative", *STANDARD_CAPTURES],
        ),
        ("[{blur: 0}, {}, {noise: 3}]", ["none", "noise=3"]),
        ("photo\ntest_warp: {alpha: 30, sigma: 5}", ["30/5", "photo"]),
    ],
)
def test_conditions_follow_the_warps_each_once(file_with, schema, given, names):
    file = file_with(given)
    assert list(map(str, load_sweep(file).test_warps)) == names
    schema.validate(YAML(typ="safe").load(file))


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ("standrad", "line 2: .*Did you mean 'standard'"),
        ("\n- standard\n- foto", r"line 4: test_conditions\.1: .*Did you mean 'photo'"),
        ("\n- standard\n- {jpg: 3}", r"line 4: test_conditions\.1\.jpg: .*Did you mean 'jpeg'"),
        ("{jpeg: 0}", r"line 2: test_conditions\.jpeg: should be greater than or equal to 1"),
        ("[{alpha: 30}]", "line 2: .*unknown key 'alpha'"),
        ("[300]", "line 2: .*a condition's name, or settings"),
        ("", "line 2: .*a condition's name, or settings"),
    ],
)
def test_a_mistake_names_its_line_and_the_fix(file_with, schema, given, message):
    with pytest.raises(InputError, match=message):
        load_sweep(file_with(given))
    assert not schema.is_valid(YAML(typ="safe").load(file_with(given)))
