import pytest

from tests.fitting import plan_of
from writerid_bench.errors import InputError
from writerid_bench.evaluation.selection import find_entry
from writerid_bench.planning.plan import record_of


@pytest.fixture
def recorded(workspace):
    for sweep, names in {"a": ["svm", "only"], "b": ["svm", "a/only"]}.items():
        methods = [{"method": "style_svm", "name": name} for name in names]
        record = record_of(plan_of(workspace, name=sweep, methods=methods))
        record.write(workspace.record_path(sweep))
    return workspace


def test_every_entry_and_control_has_a_name_that_finds_it(recorded):
    assert find_entry(recorded, "only").name == "a/only"
    for name in ("a/svm", "b/svm", "a/only", "b/a/only", "b/pen_and_paper"):
        assert find_entry(recorded, name).name == name


def test_an_ambiguous_or_unknown_name_lists_the_choices(recorded):
    with pytest.raises(InputError, match=r"several entries.*\n  a/svm\n  b/svm$"):
        find_entry(recorded, "svm")
    with pytest.raises(InputError, match=r"no entry 'smv'.*\n  a/svm\n  a/only\n  b/svm\n"):
        find_entry(recorded, "smv")


def test_an_entry_with_no_finished_fold_recommends_nothing(recorded):
    with pytest.raises(InputError, match="a/only has no finished fold"):
        find_entry(recorded, "only").recommended()
