import pytest

from tests.trials import TINY_ENCODER, plan_of
from writerid_bench.errors import InputError
from writerid_bench.execution.resources import Machine, Share, refuse_unmet, shares
from writerid_bench.sweep.agenda import make_agenda

BOTH = [{"method": "style_svm"}, {"method": "diffusion_encoder", **TINY_ENCODER}]


@pytest.mark.parametrize(
    ("machine", "folds", "asked", "encoder"),
    [
        (Machine(2, 0, 24), None, {}, Share(1)),
        (Machine(2, 0, 24), [0], {}, Share(2)),
        (Machine(8, 0, 6), None, {}, Share(4)),
        (Machine(16, 2, 64), None, {}, Share(8, 1)),
        (Machine(6, 2, 64), None, {"gpus_per_trial": 0.5}, Share(2, 0.5)),
        (Machine(6, 2, 64), None, {"gpus_per_trial": 0}, Share(2)),
    ],
)
def test_shares_follow_the_method_and_the_machine(workspace, machine, folds, asked, encoder):
    agenda = make_agenda(plan_of(workspace, methods=BOTH, resources=asked), workspace, folds)
    assert shares(agenda, machine) == {"style_svm": Share(1), "diffusion_encoder": encoder}


@pytest.mark.parametrize("share", [Share(3), Share(1, 0.5)])
def test_a_share_that_the_machine_cannot_give_is_refused(share):
    with pytest.raises(InputError, match="this machine has 2 CPUs and 0 GPUs"):
        refuse_unmet({"method": share}, Machine(2, 0, 8))
