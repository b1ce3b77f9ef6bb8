"""Parameters that have no effect make no extra trials."""

import numpy as np
import pytest

from tests.fitting import TINY_ENCODER, plan_of, trial_of
from tests.planning.test_search import run
from writerid_bench.errors import InputError
from writerid_bench.methods.registry import METHODS
from writerid_bench.methods.texture import Texture
from writerid_bench.planning.plan import record_of

ENCODER = TINY_ENCODER | {"epochs": 1}
FUSION = {"backbone": "test_resnet", "magnified": 0, "levelled": 0, "texture": 0}
SQUARE = {"channels": 2, "height": 16, "width": 16, "fragment": 16, "epochs": 1}
DENOISER = {"style_from": "same_image", "unlabelled": True}
DENOISER |= {"denoiser_width": 16, "denoiser_batch": 2}
GENERATING = {"generated_noise": 0.9, "generated_words": "any", "generator_steps": 9}
GENERATING |= {"text_condition": False, "vae": "no/such"}
SUBCLASSES = """
from writerid_bench.methods.style_svm.method import StyleSvm
class Silent(StyleSvm): pass
class Declaring(StyleSvm):
    def unused_parameters(self): return super().unused_parameters()
"""

WITHOUT_EFFECT = [
    ("style_svm", {"styles": "none"}, {"topics": 3, "with_features": False}),
    ("diffusion_encoder", ENCODER | {"diffusion_weight": 0}, DENOISER | GENERATING),
    ("diffusion_encoder", ENCODER | {"framing": "box"}, GENERATING | {"scale": 2}),
    ("diffusion_encoder", ENCODER | {"gallery": False}, {"frozen": ["native"], "tuned_share": 0.9}),
    ("diffusion_encoder", ENCODER | {"stages": [0, 1]}, {"stages": [1, 0, 1]}),
    ("fragnet", SQUARE, {"stride": 8}),
    ("fusion", FUSION, {"native": 3}),
    (
        "fusion",
        FUSION | {"native": 0, "texture": 1},
        {"backbone": "test_vit", "precision": "bfloat16"},
    ),
]


def configurations(workspace, entry):
    (recorded,) = record_of(plan_of(workspace, methods=[entry])).entries
    return recorded.configurations


@pytest.mark.parametrize(("name", "fixed", "changes"), WITHOUT_EFFECT)
def test_what_changes_no_score_makes_one_configuration(name, fixed, changes, dataset, workspace):
    def scores(parameters):
        trial = trial_of(METHODS[name](**parameters), dataset)
        return trial.scores(trial.fit_once(0)[0], trial.fold.test)

    np.testing.assert_array_equal(scores(fixed), scores(fixed | changes))
    usual = METHODS[name](**fixed).model_dump()
    grids = {key: {"grid": [usual[key], value]} for key, value in changes.items()}
    assert len(configurations(workspace, {"method": name} | fixed | grids)) == 1


def test_labels_and_params_show_no_value_that_was_not_used(workspace):
    grids = {"styles": {"grid": ["none", "lda"]}, "topics": {"grid": [3, 4]}}
    found = configurations(workspace, {"method": "style_svm"} | grids)
    assert [(each.label, each.params["topics"], len(each.trials)) for each in found] == [
        ("styles=none", 10, 3),
        ("styles=lda topics=3", 3, 3),
        ("styles=lda topics=4", 4, 3),
    ]


def test_a_denoiser_s_parameters_count_only_while_it_is_on(workspace):
    grids = {"diffusion_weight": {"grid": [0, 1]}, "denoiser_width": {"grid": [8, 16]}}
    assert len(configurations(workspace, {"method": "diffusion_encoder"} | ENCODER | grids)) == 3


def test_optuna_spends_no_draws_on_one_configuration_twice(workspace):
    spaces = {"styles": {"choice": ["none", "lda"]}, "topics": {"randint": [2, 50]}}
    search = {"algorithm": "optuna", "samples": 12}
    _, started = run(workspace, {"method": "style_svm"} | spaces, search=search)
    styles = [trial.configuration.method.styles for trial in started]
    assert (styles.count("none"), styles.count("lda")) == (3, 3 * 11)


def test_a_wrong_name_from_a_method_is_told_as_its_mistake(workspace, monkeypatch):
    monkeypatch.setattr(Texture, "unused_parameters", lambda self: ["shrinkag"])
    with pytest.raises(InputError, match=r"Texture\.unused_parameters .*Did you mean 'shrinkage'"):
        plan_of(workspace, methods=[{"method": "texture"}])


def test_a_subclass_keeps_the_parameters_that_the_built_in_method_leaves_unused(
    workspace, tmp_path
):
    (file := tmp_path / "mine.py").write_text(SUBCLASSES)

    def topics(name):
        entry = {"method": f"{file}:{name}", "styles": "none", "topics": {"grid": [3, 4]}}
        return [each.params["topics"] for each in configurations(workspace, entry)]

    assert (topics("Silent"), topics("Declaring")) == ([3, 4], [10])
