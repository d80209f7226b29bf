"""The usual other ways to feed a network, which are tried in case it was trained with one."""

from dataclasses import dataclass, replace

from kdviz.data.images import IMAGENET_MEAN, IMAGENET_STD
from kdviz.study.networks import Network

# By name: the words that follow "with", and the mean and std of every channel.
SCALES = {
    "0 to 1": ("pixels from 0 to 1, not normalised", 0.0, 1.0),
    "−1 to 1": ("pixels from −1 to 1", 0.5, 0.5),
    "0 to 255": ("pixels from 0 to 255, not normalised", 0.0, 0.00392157),
}


@dataclass(frozen=True)
class OtherInput:
    """One other way to feed a network.

    words: follow "with" in a sentence. settings: the lines of study.toml that choose it.
    network: the same weights with these settings, under which its predictions are stored.
    """

    name: str
    words: str
    settings: str
    network: Network


def other_inputs(network: Network) -> list[OtherInput]:
    """List the inputs that differ from the study's in normalisation or order of channels."""
    spec, every = network.spec, []
    if spec.role in ("teacher", "baseline"):
        return []
    channels = len(spec.mean)
    scales = [(n, words, (m,) * channels, (s,) * channels) for n, (words, m, s) in SCALES.items()]
    if channels == 3:
        order = "BGR" if spec.channels == "RGB" else "RGB"
        fed = replace(network, spec=spec.model_copy(update={"channels": order}))
        words = f"red and blue the other way round ({order})"
        every.append(OtherInput(order, words, f'channels = "{order}"', fed))
        scales.insert(0, ("ImageNet", "ImageNet's mean and std", IMAGENET_MEAN, IMAGENET_STD))
    for name, words, mean, std in scales:
        fed = replace(network, spec=spec.model_copy(update={"mean": mean, "std": std}))
        if fed.spec.input != spec.input:
            every.append(OtherInput(name, words, f"mean = {[*mean]} and std = {[*std]}", fed))
    return every
