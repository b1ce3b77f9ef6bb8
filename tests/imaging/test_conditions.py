import pickle
import re

import numpy as np
from pydantic import TypeAdapter
from ruamel.yaml import YAML

from tests.manual import text_of
from writerid_bench.imaging.captures import NAMED_CAPTURES, STANDARD_CAPTURES, Capture
from writerid_bench.imaging.conditions import (
    NAMED_CONDITIONS,
    Condition,
    WarpOrCondition,
    conditions_among,
    warps_among,
)
from writerid_bench.imaging.warp import NO_WARP, Warp
from writerid_bench.keys import key_of

WEAK = Warp(alpha=30, sigma=5)
OWN = [
    Condition(capture=Capture(**given))
    for given in ({"jpeg": 100}, {"jpeg": 30}, {"blur": 1, "tagged": False}, {"blur": 1.0000001})
]
ALL = [NO_WARP, WEAK, *NAMED_CONDITIONS.values(), *OWN]


def test_a_condition_gives_its_capture_and_a_warp_keeps_the_tags():
    image = np.random.default_rng(0).integers(256, size=(40, 90), dtype=np.uint8)
    for name, capture in NAMED_CAPTURES.items():
        condition, dpi = NAMED_CONDITIONS[name], np.array([300.0, 200.0])
        assert np.array_equal(condition.apply(image), capture.apply(image))
        assert np.array_equal(condition.dpi(dpi), capture.dpi(dpi), equal_nan=True)
    assert WEAK.dpi(dpi) is dpi


def test_every_condition_has_its_own_name_and_key():
    assert len({*ALL}) == len({*map(str, ALL)}) == len({*map(key_of, ALL)}) == len(ALL)
    assert list(map(str, NAMED_CONDITIONS.values())) == list(NAMED_CAPTURES)
    assert list(map(str, OWN[:3])) == ["jpeg=100", "jpeg=30", "blur=1,tagged=false"]


def test_conditions_survive_storage_and_warps_keep_their_form():
    stored = TypeAdapter(list[WarpOrCondition])
    assert stored.validate_json(stored.dump_json(ALL)) == pickle.loads(pickle.dumps(ALL)) == ALL
    assert stored.dump_json([WEAK]) == b'[{"alpha":30.0,"sigma":5.0}]'
    assert key_of(WEAK) == key_of({"alpha": 30.0, "sigma": 5.0})


def test_warps_and_conditions_are_told_apart_in_one_order():
    assert warps_among(ALL[::-1]) == [NO_WARP, WEAK]
    assert conditions_among(ALL[::-1]) == conditions_among(ALL * 2)
    found = conditions_among([*OWN[:2], NO_WARP, NAMED_CONDITIONS["photo"]])
    assert list(map(str, found)) == ["photo", "jpeg=30", "jpeg=100"]


def test_the_manual_lists_every_named_condition_and_setting():
    page = text_of("docs/protocols.md#Test conditions")
    listed = dict(re.findall(r"(?m)^\| `(\w+)` \| (.*?) \|", page))
    assert list(listed)[: len(STANDARD_CAPTURES)] == list(STANDARD_CAPTURES)
    assert listed.keys() >= {*NAMED_CAPTURES, *Capture.model_fields}
    for name, settings in re.findall(r"(?m)^\| `(\w+)` \| `([^`]*)` \|$", page):
        assert Capture(**YAML(typ="safe").load(f"{{{settings}}}")) == NAMED_CAPTURES[name]
