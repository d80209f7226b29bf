"""ONNX files, through the `onnx` extra. Listing a file's weights does not import PyTorch."""

from collections.abc import Iterator
from functools import lru_cache
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kdviz.data.images import InputSize, plain_size
from kdviz.errors import KdvizError
from kdviz.files.limits import require_checkpoint_size
from kdviz.networks.unsupported import factory_advice

if TYPE_CHECKING:
    from kdviz.networks.programs import Program

FLOATS = {"tensor(float)": "float32", "tensor(float16)": "float16", "tensor(double)": "float64"}
PASSING = {
    "QuantizeLinear",
    "DequantizeLinear",
    "Cast",
    "Identity",
    "Flatten",
    "Reshape",
    "Squeeze",
}
SQUASHING = ("Softmax", "LogSoftmax", "Sigmoid")
INPUT_SHAPE = "kdviz_input_shape"  # the attribute of a loaded file: its channels and its size


def is_onnx(path: Path) -> bool:
    return path.suffix.lower() == ".onnx"


def weight_files(path: Path) -> tuple[Path, ...] | None:
    """The other files that hold this one's weights, or None if it is gone or damaged.

    One that lies outside its folder is refused.
    """
    if not path.is_file():
        return None
    return _weight_files(path, (status := path.stat()).st_ctime_ns, status.st_size)


@lru_cache(maxsize=256)
def _weight_files(path: Path, *_version: int) -> tuple[Path, ...] | None:
    return _beside(path, model) if (model := _parsed(path)) else None


def _beside(path: Path, model: Any) -> tuple[Path, ...]:
    names, folder = sorted(set(_locations(model))), path.parent.resolve()
    for name in names:
        if (
            not isinstance(name, str)
            or "\0" in name
            or not ((folder / name).resolve().is_relative_to(folder))
        ):
            raise KdvizError(
                f"{path} keeps weights in {name!r}, which lies outside its folder, and kdviz does "
                "not read there. Put the file itself, not a link, beside the model."
            )
    return tuple(path.parent / name for name in names)


def _locations(message: Any) -> Iterator[str]:
    """The files named by tensors at any depth: in constants, subgraphs and functions too."""
    if message.DESCRIPTOR.name == "TensorProto":
        yield from (entry.value for entry in message.external_data if entry.key == "location")
        return
    for field, value in message.ListFields():
        if field.message_type:
            for inner in [value] if hasattr(value, "ListFields") else value:
                yield from _locations(inner)


def _parsed(path: Path) -> Any:
    """The model without the weights of other files, or None if it is damaged."""
    onnx = _imported("onnx", path)
    require_checkpoint_size(path, path.stat().st_size)
    try:
        model = onnx.load_model(path, "protobuf", load_external_data=False)
    except (import_module("google.protobuf.message").DecodeError, OSError):
        return None
    return model if model.graph.output and model.opset_import else None


def _imported(package: str, path: Path) -> Any:
    try:
        return import_module(package)
    except ImportError:
        raise KdvizError(
            f'{path} needs the {package} package. In kdviz\'s folder, run: pip install ".[onnx]"'
        ) from None


def load(path: Path) -> "Program":
    """Load the file into ONNX Runtime, on the CPU. It takes channels first or last."""
    import torch

    from kdviz.networks.programs import Program
    from kdviz.networks.readout import declare

    runtime = _imported("onnxruntime", path)
    if not (model := _parsed(path)):
        raise KdvizError(f"{path} is cut short, or is no ONNX model. Export or copy it again.")
    if absent := [file for file in _beside(path, model) if not file.is_file()]:
        raise KdvizError(f"{path} keeps its weights in {absent[0]}, which is not there. Copy it.")
    options = runtime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = torch.get_num_threads(), 4
    try:
        session = runtime.InferenceSession(str(path), options, ["CPUExecutionProvider"])
    except Exception as error:  # ONNX Runtime's errors share no base class
        raise KdvizError(f"ONNX Runtime cannot load {path}: {error}") from None
    image, *more = session.get_inputs() or [None]
    if image is None or more or image.type not in FLOATS or len(image.shape) != 4:
        takes = ", ".join(f"{one.name} as {one.type} {one.shape}" for one in session.get_inputs())
        raise KdvizError(
            f"{path} takes {takes or 'no input'}, and kdviz gives one batch of float images. "
            + factory_advice(path, "ONNX Runtime")
        )
    batch, *shape = (max(n, 0) if isinstance(n, int) else 0 for n in image.shape)
    channels_last = shape[-1] in (1, 3) and shape[0] not in (1, 3)
    channels, height, width = (shape[2], *shape[:2]) if channels_last else shape
    names = [output.name for output in session.get_outputs()]

    def function(images: torch.Tensor) -> dict[str, Any]:
        pixels = (images.permute(0, 2, 3, 1) if channels_last else images).contiguous().numpy()
        outputs = session.run(None, {image.name: pixels.astype(FLOATS[image.type])})
        return dict(zip(names, outputs, strict=True))

    program = Program(function, batch or 1)
    declare(program, made_by={name: _squashing(model, name) for name in names})
    vars(program)[INPUT_SHAPE] = channels, plain_size([height, width]) if height and width else None
    return program


def input_shape(network: object) -> tuple[int, InputSize | None]:
    """The channels and the size that an ONNX file fixes. Otherwise they are 0 and None."""
    shape: tuple[int, InputSize | None] = vars(network).get(INPUT_SHAPE, (0, None))
    return shape


def _squashing(model: Any, output: str) -> list[str]:
    """The softmax or sigmoid that makes an output. Once rounded, its values may not show that."""
    makers = {name: node for node in model.graph.node for name in node.output}
    while (node := makers.get(output)) and node.op_type in PASSING:
        output = node.input[0]
    operation = node.op_type.removeprefix("QLinear") if node else ""
    return [operation] if operation in SQUASHING else []
