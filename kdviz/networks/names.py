"""This module names architectures and their tensors. Parsing a name runs nothing."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Self

from kdviz.errors import KdvizError
from kdviz.files.access import relative, within

SMALL_RESNET = "kdviz:small-resnet"
PAPER_NETWORKS = ("alexnet", "vgg11", "vgg16", "vgg19", "resnet50", "resnet101", "resnet152")
TRAINABLE = (SMALL_RESNET, *(f"kdviz:{name}" for name in PAPER_NETWORKS))
FROZEN = "frozen/"  # then a timm backbone, under a head
STEM = "stem/"  # then a timm ResNet, a slash and its last layer that is used
WITH_AUXILIARY_HEADS = ("googlenet", "inception_v3")  # torchvision's, with transform_input too
OUTPUT_LAYER = ":output"  # in place of a layer's name: what the whole network puts out
INPUT = ":input"  # after a layer's name: what goes into it, such as a ViT's class token
ONNX = "onnx"  # the model of an ONNX file, which holds its own architecture
WRAPPERS = ("module", "_orig_mod")  # DataParallel's and torch.compile's
# tools/signatures.py writes both.
INDEX, TWINS = Path(__file__).with_name("signatures.json"), Path(__file__).with_name("twins.json")


@cache
def by_signature() -> dict[str, list[str]]:
    """List the architectures that kdviz can recognise, by the signature of their shapes."""
    return dict(json.loads(INDEX.read_text(encoding="utf-8")))


@cache
def twins() -> dict[str, str]:
    """Each key was run beside its value with the same weights, and gave the same outputs."""
    return dict(json.loads(TWINS.read_text(encoding="utf-8")))


def known_architectures() -> list[str]:
    return sorted({name for names in by_signature().values() for name in names})


def plain_key(key: str) -> str:
    """Give a tensor's name without the wrappers that training put around its modules."""
    return ".".join(part for part in key.split(".") if part not in WRAPPERS)


@dataclass(frozen=True)
class ModelName:
    """`kind` is timm, torchvision, kdviz, onnx, hf or factory. The last two have a `path`."""

    kind: str
    name: str
    path: Path | None = None

    @classmethod
    def parse(cls, text: str, base: Path = Path()) -> Self:
        file, _, function = text.rpartition(":")
        if file.lower().endswith(".py") and function.isidentifier():
            return cls("factory", function, within(base, file))
        if text == ONNX:
            return cls(ONNX, "")
        kind, _, name = text.partition(":")
        if kind == "hf" and name:
            return cls(kind, "", within(base, name))
        if kind in ("timm", "torchvision", "kdviz") and name:
            return cls(kind, name)
        raise KdvizError(
            f"{text!r} names no model. Write timm:NAME, torchvision:NAME, hf:FOLDER "
            "or FILE.py:FUNCTION, such as timm:resnet18."
        )

    def __str__(self) -> str:
        return self.spelt(None)

    def spelt(self, base: Path | None) -> str:
        """Write the name as a study in `base` stores it."""
        if self.path is None:
            return f"{self.kind}:{self.name}" if self.name else self.kind
        path = relative(self.path, base) if base else self.path
        return f"hf:{path}" if self.kind == "hf" else f"{path}:{self.name}"

    def is_allowed(self, allowed: Iterable["ModelName"]) -> bool:
        """A factory is code, so it runs only if the command line named or allowed it."""
        return self.kind != "factory" or self.resolved() in [name.resolved() for name in allowed]

    def require_allowed(self, allowed: Iterable["ModelName"]) -> None:
        if not self.is_allowed(allowed):
            raise KdvizError(
                f"{self} is Python code, which kdviz runs only when the command line says so. "
                "If you trust it, add --allow-code to `kdviz measure STUDY` or `kdviz app STUDY`, "
                "or name it: `kdviz app --factory FILE.py:FUNCTION`."
            )

    def resolved(self) -> Self:
        return replace(self, path=self.path and self.path.resolve())

    @property
    def source(self) -> Path | None:
        """This is the file that defines the architecture, where the name alone does not."""
        return self.path / "config.json" if self.path and self.kind == "hf" else self.path
