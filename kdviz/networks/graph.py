"""How a tensor was made, read from autograd's record of a forward pass."""

import re
from collections import deque
from collections.abc import Callable, Iterator

from torch import Tensor
from torch.autograd.graph import Node

AFFINE = frozenset({"Addmm", "Mm", "Bmm", "Linear", "Convolution"})
# These rearrange, pool, scale or round values, so that class scores stay class scores.
PASSING = re.compile(
    r"(Unsafe)?View|Reshape(Alias)?|Squeeze|Unsqueeze|Clone|Alias|ToCopy|AsStrided|Expand|Permute"
    r"|Transpose|T|Select|Slice|Index(Select)?|Split(WithSizes)?|Unbind|Cat|Stack"
    r"|Mean|Sum|\w*Pool\w*|\w*BatchNorm\w*|Add|Sub|Mul|Div|Neg|Exp|Clamp(Min)?"
    r"|Fake\w*|Fused\w*Fq\w*"
)


def operation(node: Node) -> str:
    """The name of the forward operation, such as Addmm or Softmax."""
    return node.name().partition("Backward")[0]


def upstream(node: Node | None, past: Callable[[Node], object] = bool) -> Iterator[Node]:
    """A node and those that it was computed from, nearest first. The walk goes `past` some."""
    pending, seen = deque([node]), set()
    while pending:
        if (node := pending.popleft()) is not None and node not in seen:
            seen.add(node)
            yield node
            if past(node):
                pending.extend(earlier for earlier, _ in node.next_functions)


def last_steps(tensor: Tensor, also_past: tuple[str, ...] = ()) -> list[Node]:
    """The last operations that did more to the tensor than pass values on.

    There are several where branches are added, and none where no gradient flows.
    """

    def passes(node: Node) -> bool:
        return operation(node) in also_past or bool(PASSING.fullmatch(operation(node)))

    return [node for node in upstream(tensor.grad_fn, passes) if not passes(node)]
