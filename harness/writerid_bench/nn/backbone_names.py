"""Advice on a backbone name that timm does not have."""

import re
from collections.abc import Iterable
from difflib import get_close_matches

import timm
from timm.models import get_deprecated_models

from writerid_bench.errors import closest_first

LIBRARY = re.compile(r"(hf[-_]hub:|https://huggingface.co/)?timm/|(\w+\.)+(models|applications)\.")
"""What people put before a name: its place on the hub, or its Python module."""

SIZES = {"t": "tiny", "s": "small", "b": "base", "l": "large"}
REGNETS = {"400mf": 4, "800mf": 8, "16gf": 160, "32gf": 320, "8gf": 80, "128gf": 1280}
OTHER_LIBRARIES = {
    "mobilenet": "mobilenetv1_100",
    "mobilenet_v1": "mobilenetv1_100",
    "mobilenet_v2": "mobilenetv2_100",
    "mobilenet_v3_small": "mobilenetv3_small_100",
    "mobilenet_v3_large": "mobilenetv3_large_100",
    "mnasnet0_5": "mnasnet_050",
    "mnasnet1_0": "mnasnet_100",
    "nasnet_large": "nasnetalarge",
    "maxvit_t": "maxvit_tiny_tf_224",
    "vit_h_14": "vit_huge_patch14_224",
    **{f"vit_{s}_{p}": f"vit_{SIZES[s]}_patch{p}_224" for s in "bl" for p in (16, 32)},
    **{f"swin_{s}": f"swin_{SIZES[s]}_patch4_window7_224" for s in "tsb"},
    **{f"swin_v2_{s}": f"swinv2_{SIZES[s]}_window8_256" for s in "tsb"},
    **{f"resnet{depth}_v2": f"resnetv2_{depth}" for depth in (50, 101, 152)},
    **{f"efficientnet_v2_{s}": f"tf_efficientnetv2_{s}" for s in (*"sml", "b0", "b1", "b2", "b3")},
    **{f"regnet_{k}_{size}": f"regnet{k}_{n:03}" for k in "xy" for size, n in REGNETS.items()},
    **{f"regnet_{k}_{n // 10}_{n % 10}gf": f"regnet{k}_{n:03}" for k in "xy" for n in (16, 32)},
    # timm's own table of former names sends all of these to the 8d.
    **{
        f"ig_resnext101_32x{width}d": f"resnext101_32x{width}d.fb_wsl_ig1b_ft_in1k"
        for width in (16, 32, 48)
    },
}
"""The names that torchvision and Keras give to timm's architectures."""

TYPO_CUTOFF = 0.8
LISTED = 5


def backbone_names() -> set[str]:
    """Return the name of every timm architecture, alone and with each tag of its weights."""
    return {*timm.list_models(), *timm.list_pretrained()}


def advice_on(wrong: str) -> str:
    """Return a sentence that suggests backbones for a name that timm does not have.

    It says "Did you mean" only of the same network, since names one letter apart can be unrelated.
    """
    name = wrong.strip().lower()
    name = name[prefix.end() :] if (prefix := LIBRARY.match(name)) else name
    if "/" in name:
        return "Only timm's own models can be named, such as resnet18 or resnet18.a1_in1k."
    known = backbone_names()
    spellings = {each: each for each in sorted(known)} | get_deprecated_models() | OTHER_LIBRARIES
    spellings = {spelt: meant for spelt, meant in spellings.items() if meant in known}
    bare = {_bare(spelt): meant for spelt, meant in spellings.items()}
    if meant := spellings.get(name) or bare.get(_bare(name)):
        return f"Did you mean '{meant}'?"

    architecture = bare.get(_bare(name.partition(".")[0]))
    if tagged := [each for each in known if each.startswith(f"{architecture}.")]:
        if close := get_close_matches(name, tagged, n=1, cutoff=0.9):
            return f"Did you mean '{close[0]}'?"
        return f"The weights of {architecture} include {_nearest(name, tagged)}."

    family = _family(name)
    if family and (relatives := [each for each in timm.list_models() if each.startswith(family)]):
        return (
            f"Its networks whose names start with '{family}' include {_nearest(name, relatives)}."
        )
    for corrected in get_close_matches(family, set(map(_family, spellings)), cutoff=TYPO_CUTOFF):
        if meant := bare.get(_bare(corrected + name.removeprefix(family))):
            return f"Did you mean '{meant}'?"
    return "In Python, `timm.list_models(pretrained=True)` lists those that it has."


def _bare(name: str) -> str:
    return re.sub(r"[\W_]", "", name)


def _family(name: str) -> str:
    return re.split(r"[^a-z]", name)[0]


def _nearest(name: str, names: Iterable[str]) -> str:
    return ", ".join(closest_first(name, names)[:LISTED])
