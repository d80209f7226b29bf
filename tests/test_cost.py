"""What a network costs, against counts that are known on paper."""

import pytest
import torch
from colours import RIGHT, add_network, make_colours, outputs
from torch import nn

import kdviz
from kdviz.networks import cost, onnx_cost

PARAMETERS = 4 * (3 * 9 + 1) + 5 * (4 * 36 + 1)
FLOPS = 2 * (4 * 36 * 3 * 9 + 5 * 4 * 36)


def small():
    return nn.Sequential(nn.Conv2d(3, 4, 3), nn.Flatten(), nn.Linear(4 * 36, 5)).eval()


def test_the_counts_of_a_convolution_and_of_attention():
    assert (cost.parameters(small()), cost.weight_bytes(small())) == (PARAMETERS, 4 * PARAMETERS)
    assert cost.flops(small(), torch.zeros(1, 3, 8, 8)) == FLOPS
    block = nn.TransformerEncoderLayer(8, 2, 16, batch_first=True)
    projections, attention, hidden = 4 * 5 * 8 * 8, 2 * 5 * 5 * 8, 2 * 5 * 8 * 16
    assert cost.flops(block, torch.zeros(1, 5, 8)) == 2 * (projections + attention + hidden)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("open_axes", [{}, {"x": {0: "photos", 2: "height", 3: "width"}}])
def test_an_onnx_file_has_the_same_counts_for_one_picture(tmp_path, open_axes):
    example, path = (torch.zeros(2, 3, 8, 8),), tmp_path / "small.onnx"
    torch.onnx.export(
        small(), example, path, dynamo=False, input_names=["x"], dynamic_axes=open_axes
    )
    assert onnx_cost.count(path, 8, 8) == (PARAMETERS, FLOPS)


def test_a_new_network_has_all_timed_again_and_nothing_else_does(tmp_path):
    def timings():
        outputs(folder)
        rows = kdviz.open_study(folder).findings()["cost"]
        assert all((r["parameters"], r["bytes"], r["flops"]) == (9, 36, 18) for r in rows)
        assert all(row["seconds"] > 0 for row in rows)
        return [row["timing"] for row in rows]

    folder = make_colours(tmp_path / "study")
    first = timings()
    assert timings() == first == 2 * first[:1]
    add_network(folder, "baseline", RIGHT)
    assert (later := timings()) == 3 * later[:1] and later[0] != first[0]
