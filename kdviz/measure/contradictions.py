"""Where a study's entry says nothing of something that the network's own files do say.

kdviz 0.1 wrote such entries. They are measured as they stand, so that their stored maps stay true.
"""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np
from torch import nn

from kdviz.errors import KdvizError
from kdviz.networks import preprocessing
from kdviz.networks.checkpoints import CheckpointFile
from kdviz.study.networks import Network

REMEDY = "Make the entry anew with `kdviz init`, or correct it in study.toml."


def contradictions(
    network: Network, model: nn.Module, file: CheckpointFile | None
) -> Iterator[str]:
    spec = network.spec
    if "channels" in spec.model_fields_set:  # which every later entry states
        return
    if file and file.trained_part and not spec.part:
        yield (
            f"{network.name}: its file also holds averaged weights. For the trained ones, set "
            f"part = {file.trained_part!r}."
        )
    if (options := preprocessing.noted_options(network.model, file)) and not spec.options:
        yield f"{network.name} was trained with {options}, which its entry lacks. {REMEDY}"
    if network.model.kind == "hf" and len(spec.mean) == 3:
        with suppress(KdvizError):
            own = next(preprocessing.from_libraries(network.model, model, file))
            is_same = own.channels == spec.channels and np.allclose(
                own.normalisation or 0, spec.normalisation, atol=1e-3
            )
            if own.normalisation and not is_same:
                mean, std = own.normalisation
                yield (
                    f"{network.name}: its processor gives {own.channels} with mean {mean} and std "
                    f"{std}, and its entry says otherwise. {REMEDY}"
                )
