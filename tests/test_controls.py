"""The controls: scores known on paper, Grad-CAM against Captum, and studies that pass and fail."""

import json
import math
import sqlite3
from contextlib import closing

import numpy as np
import pytest
import timm
import torch
import torchvision
from captum.attr import LayerGradCam
from making import edit, kdviz_command, left_half, picture, save, tiny
from PIL import Image
from torch import nn

import kdviz
from kdviz.controls.grad_cam import grad_cam
from kdviz.controls.learned import lead_interval, learned_test
from kdviz.controls.removal import Reader, paint_it_out, painted_out, score_maps
from kdviz.controls.scores import (
    CENTRE_DISTANCE,
    MAP_KINDS,
    PhotoScores,
    Scored,
    most_and_least,
    object_score,
    ranks,
    removal_score,
)
from kdviz.controls.scoring import edges
from kdviz.controls.untrained import initialise, one_pass_maps
from kdviz.entropy.result import Request
from kdviz.errors import NoMapError
from kdviz.findings.intervals import mean_interval
from kdviz.grid import cell_means
from kdviz.study.study import Study

LEFT = left_half(16, 16)
IMAGE = torch.randn(3, 64, 64, generator=torch.Generator().manual_seed(0))


def test_the_object_score_by_hand():
    assert [object_score(m, LEFT) for m in (1.0 * LEFT, -1.0 * LEFT, 0.0 * LEFT)] == [1, 0, 0.5]
    assert object_score(-CENTRE_DISTANCE, LEFT) == 0.5
    assert math.isnan(object_score(CENTRE_DISTANCE, LEFT & False))


def test_a_blob_in_the_middle_gains_little_on_an_object_in_the_middle():
    rows, columns = np.indices((16, 16)) - 7.5
    animal = (rows / 7) ** 2 + (columns / 3.5) ** 2 < 1
    plain = (CENTRE_DISTANCE[animal][:, None] < CENTRE_DISTANCE[~animal]).mean()
    assert object_score(-CENTRE_DISTANCE, animal) < 0.6 and plain > 0.85


def test_fifths_ratios_and_stored_ranks():
    values = np.random.default_rng(0).permutation(256).reshape(16, 16) / 1.0
    most, least = most_and_least(values)
    assert np.array_equal(most, values >= 205) and np.array_equal(least, values < 51)
    assert all(0.3 < cells[:8].sum() / 51 < 0.7 for cells in most_and_least(0 * values))
    assert [removal_score(*pair) for pair in ((6, 2), (1, 0), (0, 0))] == [3, 1000, 1]
    assert np.array_equal(Scored.of(values // 2, 1).importance, values // 2 * 2)


def test_a_mean_interval_by_hand():
    assert mean_interval(np.array([1, 2, np.nan, 3])) == pytest.approx((2, -0.484, 4.484), abs=1e-3)


def test_painting_out_removes_those_cells_alone_and_edges_find_texture():
    pixels = np.full((64, 64, 3), 90, np.uint8)
    pixels[8:12, 20:24] = pixels[40:44, 40:44] = 255
    cells = np.zeros((16, 16), bool)
    cells[2, 5] = True
    painted = np.asarray(painted_out(Image.fromarray(pixels), cells)).astype(int)
    assert abs(painted[:32] - 90).max() <= 3 and np.array_equal(painted[32:], pixels[32:])
    assert set(np.argsort(edges(Image.fromarray(pixels)), axis=None)[-2:]) == {37, 170}


def prepare(one):
    return torch.tensor(np.asarray(one) / 255.0, dtype=torch.float32).permute(2, 0, 1)


def test_paint_it_out_on_a_network_that_reads_the_left_alone():
    network = nn.Sequential(nn.Flatten(), nn.Linear(3 * 32 * 32, 4))
    network[1].weight.data.view(4, 3, 32, 32)[..., 16:] = 0
    most, least = paint_it_out(Reader(network, "1", False, prepare), picture(32, 32), 1.0 * LEFT)
    assert most.movement > 0.01 and most.after != most.before
    assert least.movement == 0 and least.after == least.before == least.prediction.probability


def test_the_class_score_by_hand():
    """The second logit sums the red of a white square, which one fifth of the cells covers."""
    pixels = np.zeros((64, 64, 3), np.uint8)
    pixels[4:8, 4:8] = 255
    network = nn.Sequential(nn.Flatten(), nn.Linear(pixels.size, 3, bias=False))
    network[1].weight.data[:] = 0
    network[1].weight.data.view(3, 3, 64, 64)[1, 0, 4:8, 4:8] = 1
    corner = -np.hypot(*np.indices((16, 16)))
    read = Reader(network, "1", False, prepare)
    scores = score_maps(read, Image.fromarray(pixels), {"on": corner, "off": -corner})
    assert [one.class_score for one in scores.values()] == pytest.approx([16, -16], abs=0.2)


def captums(model, layer):
    target = int(model(IMAGE[None]).argmax())
    cam = LayerGradCam(model, layer).attribute(IMAGE[None], target, relu_attributions=True)
    return cell_means(LayerGradCam.interpolate(cam, (64, 64), "bilinear")[0, 0].detach().numpy())


class Grid(nn.Module):
    """Passes a ViT's patch tokens through `self.grid` as a picture, where Captum can take them."""

    def __init__(self, norm):
        super().__init__()
        self.norm, self.grid = norm, nn.Identity()

    def forward(self, x):
        x = self.norm(x)
        patches = self.grid(x[:, 1:].mT.unflatten(2, (8, 8)))
        return torch.cat([x[:, :1], patches.flatten(2).mT], dim=1)


@pytest.mark.parametrize("block", ["BasicBlock", "Bottleneck"])
def test_grad_cam_is_captums_at_the_last_4_by_4_block_of_a_resnet(block):
    """layer4 is 2 × 2. A bottleneck begins with 4 × 4 layers, which its shortcut goes round."""
    torch.manual_seed(0)
    resnet = torchvision.models.resnet
    model = resnet.ResNet(getattr(resnet, block), [1] * 4, num_classes=5).eval()
    cam, layer = grad_cam(model, IMAGE)
    assert layer == "layer3" and cam.std() > 0
    assert np.allclose(cam, captums(model, model.layer3), atol=1e-4 * cam.max())
    assert not any(module._forward_hooks for module in model.modules())


@pytest.mark.parametrize("library", ["timm", "torchvision"])
def test_grad_cam_is_captums_for_a_vit(library):
    torch.manual_seed(0)
    if library == "timm":
        model = timm.models.VisionTransformer(
            64, 8, num_classes=5, embed_dim=24, depth=2, num_heads=2
        )
        block, name = model.blocks[-1], "norm1"
    else:
        model = torchvision.models.VisionTransformer(64, 8, 2, 2, 24, 48, num_classes=5)
        nn.init.normal_(model.heads.head.weight)
        block, name = model.encoder.layers[-1], "ln_1"
    cam, layer = grad_cam(model.eval(), IMAGE)
    assert model.get_submodule(layer) is getattr(block, name)
    setattr(block, name, grid := Grid(getattr(block, name)))
    assert cam.std() > 0 and np.allclose(cam, captums(model, grid.grid), atol=1e-4 * cam.max())


def test_a_network_without_positions_has_no_grad_cam():
    with pytest.raises(NoMapError, match="needs a layer of at least 4 × 4"):
        grad_cam(nn.Sequential(nn.Flatten(), nn.Linear(IMAGE.numel(), 2)), IMAGE)


def test_a_network_without_classes_has_no_grad_cam_and_no_class_score():
    backbone = nn.Sequential(nn.Conv2d(3, 32, 3), nn.ReLU(), nn.AdaptiveAvgPool2d(1), nn.Flatten())
    with pytest.raises(NoMapError, match="has none"):
        grad_cam(backbone, IMAGE)
    read = Reader(backbone, "3", False, prepare)
    assert score_maps(read, picture(32, 32), {"left": 1.0 * LEFT})["left"].class_score is None


def test_fresh_weights_depend_on_nothing_that_was_learned():
    networks = tiny(1), tiny(2)
    networks[0].train()(IMAGE[None, :, :32, :32] + 2)  # which moves its running statistics
    for network in networks:
        initialise(network, np.random.default_rng(0))
    one, other = (network.state_dict() for network in networks)
    assert all(torch.equal(one[key], other[key]) for key in one if "tracked" not in key)
    assert one["conv.weight"].var() == pytest.approx(2 / 48, rel=0.2)


def test_an_untrained_network_ranks_evenly_among_its_shuffled_copies():
    """Its biases favour the bright object, which freshly initialised copies do not."""
    images = IMAGE.view(16, 3, 16, 16)[:2] / 4 + 2 * torch.tensor(LEFT)
    places, leads = [], []
    for seed in range(20):
        torch.manual_seed(seed)
        network = nn.Sequential(nn.Conv2d(3, 32, 1), nn.ReLU(), nn.Flatten())
        nn.init.constant_(network[0].bias, -0.8)
        before = network[0].weight.clone()
        maps = one_pass_maps(network, "2", Request(grain=0.5, seed=seed), images, "ab", images)
        assert torch.equal(network[0].weight, before)
        scores = object_score(maps, LEFT).mean(axis=0)
        places.append((scores[1:20] > scores[0]).sum())
        leads.append(scores[0] - scores[20:].mean())
    assert min(leads) > 0.1 and 5 < np.mean(places) < 14


def test_the_leads_interval_by_hand_and_its_error_rate():
    """Networks differ by 0.1, and photos add nothing: 4.303 · 0.1 · √(4 / 3) is 0.497."""
    others = np.array([0.4, 0.5, 0.6])[:, None].repeat(8, axis=1)
    assert lead_interval(np.full(8, 0.9), others) == pytest.approx((0.4, -0.097, 0.897), abs=1e-3)
    random = np.random.default_rng(0)
    studies = random.normal(size=(2000, 6, 1)) + random.normal(size=(2000, 6, 40))
    assert np.mean([lead_interval(one[0], one[1:])[1] > 0 for one in studies]) < 0.035


@pytest.mark.parametrize(
    ("on_object", "learned"),
    [(["stored", 0], True), (["stored", 0, 7], False), ([0], False), (["stored", 0, 22], False)],
)
def test_learned_takes_first_place_and_a_lead(on_object, learned):
    """0 is the network's own one-pass map, 7 a shuffled copy's, and 22 a fresh one's."""
    one_pass = np.stack([ranks(1.0 * LEFT * (n in on_object), 16) for n in range(25)])
    stored = {"entropy": Scored.of(1.0 * LEFT * ("stored" in on_object), 1)}
    photo = PhotoScores.read(PhotoScores(stored, one_pass).record())
    assert learned_test([photo] * 5, [LEFT] * 5).learned is learned
    assert learned_test([photo] * 5, [LEFT] * 4 + [LEFT & False]) is None
    assert learned_test([PhotoScores(stored)] * 5, [LEFT] * 5) is None


@pytest.fixture
def scored(study):
    """Eight photos. Student and teacher attend to the object, and the baseline to the rest."""
    for seed in range(2, 8):
        save(picture(seed=seed), study / "photos" / f"{seed}.png")
        save(left_half(), study / "photos" / f"{seed}_mask.png")
    for name, columns in (("student", slice(0, 8)), ("baseline", slice(8, 16))):
        network = tiny()
        nn.init.normal_(
            network.feature.weight, std=0.01, generator=torch.Generator().manual_seed(1)
        )
        network.feature.weight.data.view(48, 6, 16, 16)[..., columns] *= 5
        save(network.state_dict(), study / f"{name}.pt")
        edit(study / "study.toml", f'checkpoints = "{name}"', f'checkpoints = "{name}.pt"')
    edit(study / "study.toml", "format = 1", "format = 1\ngrain = 0.5")
    assert "not known until" in kdviz.open_study(study).findings()["trust"]
    ran = kdviz_command("measure", study, "--allow-code", "--controls")
    assert ran.code == 0 and "for 2 of 3 networks" in ran.out, ran.err
    return study


def controls(study):
    return {(r["network"], r["map"]): r for r in kdviz.open_study(study).findings()["controls"]}


def test_a_study_is_scored_once_and_its_verdicts_carry_the_warning(scored):
    findings, rows = json.loads(kdviz_command("report", scored, "--json").out), controls(scored)
    assert list(rows) == [(n, k) for n in ("teacher", "student", "baseline") for k in MAP_KINDS]
    ours, random = rows["student", "entropy"], rows["student", "untrained"]
    assert (
        ours["photos"] == 8 and ours["object"] > 0.95 > 0.05 > rows["baseline", "entropy"]["object"]
    )
    assert 3 < ours["removal_low"] < ours["removal"] < ours["removal_high"] < 8  # the weights' 5
    assert random["removal"] < 2 and random["entropy_is"] == "ahead"
    assert rows["student", "centre"]["object"] == 0.5
    assert [(row["network"], row["learned"]) for row in findings["trusted"]] == [
        (name, rows[name, "entropy"]["learned"]) for name in ("teacher", "student", "baseline")
    ]
    assert ours["learned"] is True and rows["baseline", "entropy"]["learned"] is False
    assert ours["class_low"] < ours["class"] < ours["class_high"]
    assert rows["student", "grad-cam"]["grad_cam_layer"] and not ours["outdated"]
    assert all("maps of baseline do not" in row["warning"] for row in findings["hypotheses"])
    for kind in ("txt", "tex", "html"):
        kdviz_command("report", scored, "--out", file := scored / f"r.{kind}")
        assert "maps of baseline do not" in file.read_text("utf-8")

    revision = Study(scored).results.revision()
    assert kdviz_command("measure", scored, "--controls").code == 0  # so it loaded no factory
    assert Study(scored).results.revision() == revision
    assert kdviz.open_study(scored).findings(grain=0)["controls"] == []


def test_scores_of_format_1_show_but_claim_nothing_until_they_are_renewed(scored):
    with closing(sqlite3.connect(scored / "results.sqlite")) as file, file:
        file.execute(
            "UPDATE records SET json = json_remove(json, '$.one_pass', '$.grad_cam_layer') "
            "WHERE kind LIKE 'controls %'"
        )
    rows = controls(scored)
    ours, cam = rows["student", "entropy"], rows["student", "grad-cam"]
    assert ours["object"] > 0.95 and ours["learned"] is None
    assert cam["outdated"] and cam["entropy_is"] is None and cam["grad_cam_layer"] is None
    assert "grad-cam of kdviz 0.1" in kdviz_command("report", scored).out
    (scored / "baseline.pt").unlink()
    ran = kdviz_command("measure", scored, "--allow-code", "--controls")
    assert "for 2 of 2 networks, and 1 more was not tested" in ran.out, ran.err
    assert "checkpoint is not here" in kdviz.open_study(scored).findings()["trusted"][2]["reason"]


def test_removal_needs_no_mask_and_the_object_score_follows_an_edit(scored):
    before = controls(scored)["student", "entropy"]
    for mask in (scored / "photos").glob("*_mask.png"):
        mask.unlink()
    bare = controls(scored)["student", "entropy"]
    assert bare["removal"] == before["removal"] and bare["object"] is None
    assert bare["learned"] is None and "with a mask" in kdviz.open_study(scored).findings()["trust"]
    study = Study(scored)
    study.foregrounds.edit(study.scope().photos.named["one"], ~left_half())
    edited = controls(scored)["student", "entropy"]
    assert edited["object_photos"] == 1 and edited["object"] < 0.05
