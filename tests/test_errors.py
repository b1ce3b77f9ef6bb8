import pytest

from writerid_bench.errors import suggestion


@pytest.mark.parametrize(
    ("wrong", "valid", "sentence"),
    [
        ("Topcs", ["styles", "topics"], "Did you mean 'topics'?"),
        ("batch", ["epochs", "batch_size_per_step"], "Did you mean 'batch_size_per_step'?"),
        ("kernel", ["C", "solver"], "The choices are 'solver', 'C'."),
        ("x", [], ""),
    ],
)
def test_only_a_word_that_resembles_the_wrong_one_is_said_to_be_meant(wrong, valid, sentence):
    assert suggestion(wrong, valid) == sentence


def test_a_long_list_of_choices_is_cut():
    assert suggestion("nobody", map(str, range(100))).endswith(" and 88 more.")
