"""Measuring what a study's networks cost. Importing this imports PyTorch."""

from uuid import uuid4

from torch import nn

from kdviz.data.images import sides
from kdviz.entropy.result import Progress
from kdviz.errors import KdvizError, Problem
from kdviz.measure.models import DivergedError, Models
from kdviz.measure.tasks import CostTask
from kdviz.networks import cost, onnx_cost
from kdviz.networks.devices import within_memory
from kdviz.networks.onnx_files import is_onnx
from kdviz.networks.programs import Program
from kdviz.networks.shards import shards
from kdviz.study.networks import Checkpoint, Network
from kdviz.study.results import Cost, ResultBatch


def measure_cost(models: Models, task: CostTask, batch: ResultBatch, progress: Progress) -> None:
    """Count and time each checkpoint. One that cannot run is left out."""
    timing = uuid4().hex
    for network, checkpoint in task.checkpoints:
        progress(0)
        try:
            with within_memory(models.device):
                batch.add_cost(network, checkpoint, _cost(models, network, checkpoint, timing))
        except DivergedError:
            continue
        except KdvizError as error:
            sentence = f"{network.name}: {error}"
            batch.problems.append(Problem("left out", "checkpoint", network.name, sentence))


def _cost(models: Models, network: Network, checkpoint: Checkpoint, timing: str) -> Cost:
    model, image, path = models.load(network, checkpoint), models.trial(network), checkpoint.path
    if not isinstance(model, Program):
        counts = cost.parameters(model), cost.weight_bytes(model), cost.flops(model, image) or None
        return Cost(*counts, cost.seconds(model, image), models.device.type, timing)
    parameters: int | None = None
    flops: int | None = None
    if path and is_onnx(path):
        parameters, flops = onnx_cost.count(path, *sides(network.spec.size))
    elif isinstance(inner := vars(model)["function"], nn.Module):
        is_packed = any("packed" in name for name, _ in inner.named_modules())
        parameters = None if is_packed else cost.parameters(inner) or None
    size = sum(file.stat().st_size for file in shards(path)) if path else None
    return Cost(
        parameters, size, flops, cost.seconds(model, image.cpu()) / model.batch, "cpu", timing
    )
