"""The built-in methods by name."""

from writerid_bench.methods.base import Method
from writerid_bench.methods.diffusion_encoder.method import DiffusionEncoder
from writerid_bench.methods.fusion import Fusion
from writerid_bench.methods.pen_and_paper import PenAndPaper
from writerid_bench.methods.probe.method import Probe
from writerid_bench.methods.style_svm.method import StyleSvm
from writerid_bench.methods.texture import Texture
from writerid_bench.methods.vlad import Vlad
from writerid_bench.methods.word_networks.methods import FragNet, GrRnn

METHODS: dict[str, type[Method]] = {
    method.name: method
    for method in (
        StyleSvm,
        DiffusionEncoder,
        FragNet,
        GrRnn,
        Vlad,
        Texture,
        Probe,
        Fusion,
        PenAndPaper,
    )
}
