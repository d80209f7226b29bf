"""Networks with no classifier are loaded, and compared by the features that they put out."""

import json

import numpy as np
import pytest
import torch
from making import kdviz_command, save

from kdviz import similarity
from kdviz.findings import margins
from kdviz.findings.likeness import read_likeness
from kdviz.findings.margins import Tally
from kdviz.networks.layers import survey
from kdviz.networks.loading import load_network
from kdviz.networks.names import ModelName
from kdviz.networks.outputs import outputs_of
from kdviz.study.study import Study

IMAGES = torch.randn(2, 3, 28, 28, generator=torch.Generator().manual_seed(0))
SMALL = {
    "hidden_size": 16,
    "intermediate_size": 16,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
}
VISION = SMALL | {"image_size": 28, "patch_size": 14}


def on_a_circle(*degrees):
    return np.stack([np.cos(np.radians(degrees)), np.sin(np.radians(degrees))], axis=1)


def test_cosine_and_neighbours_of_points_on_a_circle(monkeypatch):
    monkeypatch.setattr(similarity, "PRODUCTS_AT_ONCE", 10)  # two rows at a time
    ours, theirs = on_a_circle(0, 10, 30, 100, 180), on_a_circle(0, 70, 30, 100, 0.1)
    lengths = np.array([[1], [50], [0.1], [3], [1]])
    assert similarity.cosine(lengths * ours, theirs) == pytest.approx([1, 0.5, 1, 1, -1], abs=1e-5)
    near = similarity.neighbours(lengths * ours, 2)
    assert near.tolist() == [[1, 2], [0, 2], [1, 0], [2, 4], [3, 2]]
    shared = similarity.shared_neighbours(near, similarity.neighbours(theirs, 2))
    assert shared.tolist() == [0.5, 0.5, 0.5, 0.5, 0.5]
    assert similarity.shared_neighbours(near, near[:, ::-1]).tolist() == [1] * 5


@pytest.mark.parametrize("kind", ["dinov2", "clip", "clip's tower", "vit", "mae", "resnet"])
def test_a_hugging_face_backbone_is_measured_at_what_it_puts_out(tmp_path, kind):
    import transformers as t

    if kind == "dinov2":
        own = (model := t.Dinov2Model(t.Dinov2Config(**VISION)))(IMAGES).pooler_output
    elif kind == "clip":
        config = t.CLIPConfig(text_config=SMALL, vision_config=VISION, projection_dim=8)
        own = (model := t.CLIPModel(config)).get_image_features(IMAGES).pooler_output
        assert own.shape == (2, 8)
    elif kind == "clip's tower":
        model = t.CLIPVisionModelWithProjection(t.CLIPVisionConfig(**VISION, projection_dim=8))
        own = model(IMAGES).image_embeds
    elif kind == "vit":
        model = t.ViTModel(t.ViTConfig(**VISION), add_pooling_layer=False)
        own = model(IMAGES).last_hidden_state[:, 0]
    elif kind == "mae":
        small = {f"decoder_{name}": value for name, value in SMALL.items()}
        model = t.ViTMAEForPreTraining(t.ViTMAEConfig(**VISION, **small, mask_ratio=0.0))
        own = model.vit(IMAGES).last_hidden_state[:, 0]
        model.config.mask_ratio = 0.75
    else:
        model = t.ResNetModel(t.ResNetConfig(embedding_size=4, hidden_sizes=[8], depths=[1]))
        own = model.eval()(IMAGES).pooler_output
    model.save_pretrained(tmp_path)
    network, _ = load_network(ModelName("hf", "", tmp_path), None)
    (got,) = outputs_of(network, [IMAGES], {})
    assert got.log_probabilities.shape == (2, 0)
    assert got.features[":output"] == pytest.approx(own.detach().flatten(1).numpy(), abs=1e-5)
    assert survey(network, IMAGES[:1])[1] == ":output"


NETS = """
from torch.nn import *

def teacher():
    layers = Conv2d(3, 4, 8, 8), Flatten(), Linear(16, 12)
    return Sequential(*layers, LayerNorm(12))

def student():
    return Sequential(Conv2d(3, 4, 8, 8), ReLU(), Flatten(), Linear(16, 12))
"""


def nearest(features, count):
    """A second, slow search."""
    cosines = torch.cosine_similarity(features[:, None], features[None], dim=2)
    return cosines.fill_diagonal_(-2).topk(count).indices.tolist()


def test_a_student_with_a_projector_against_a_teacher_with_no_classes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("kdviz.findings.neighbours.EARLIER_PHOTOS", 25)
    exec(save(NETS, tmp_path / "nets.py").read_text(), nets := {})
    random, labels = np.random.default_rng(0), torch.arange(45) // 15
    colours = 100 * np.eye(3)[labels] + random.integers(0, 50, (45, 3))
    pixels = (colours[:, None, None] + random.integers(0, 100, (45, 16, 16, 3))).astype(np.uint8)
    for number, label in enumerate(labels):
        save(pixels[number], tmp_path / "photos" / "abc"[label] / f"{number:02}.png")
    torch.manual_seed(0)
    teacher, first, last = nets["teacher"](), nets["student"](), nets["student"]()
    last[0].weight.data -= last[0].weight.data.mean(dim=(2, 3), keepdim=True)  # blind to colour
    for network, name in ((teacher, "t.pt"), (first, "s/epoch_0.pt"), (last, "s/epoch_1.pt")):
        save(network.state_dict(), tmp_path / name)

    init = [
        "init",
        "study",
        "--teacher",
        "t.pt",
        "--student",
        "s",
        "--model",
        "teacher=nets.py:teacher",
        "--images",
        "photos",
        "--model",
        "student=nets.py:student",
        "--size",
        "16",
        "--mean",
        "0.5,0.5,0.5",
        "--std",
        "0.5,0.5,0.5",
        "--limit",
        "1",
    ]
    asked = kdviz_command(*init)
    assert asked.code == 1 and "--options student=gives=features" in asked.err
    assert kdviz_command(*init, "--options", "student=gives=features").code == 0
    assert kdviz_command("measure", "study", "--allow-code").code == 0

    images = torch.from_numpy(pixels).permute(0, 3, 1, 2) / 127.5 - 1
    theirs, ours = teacher(images).detach(), last(images).detach()
    they, we = (labels[[row[0] for row in nearest(f, 1)]] == labels for f in (theirs, ours))
    shared = [
        len({*a} & {*b}) / 10 for a, b in zip(nearest(ours, 10), nearest(theirs, 10), strict=True)
    ]
    (row,) = json.loads(kdviz_command("report", "study", "--json").out)["likeness"]
    assert (row["accuracy"], row["agreement"], row["kl"]) == (None, None, None)
    assert row["layer"] == row["teacher_layer"] == ":output" and row["map_likeness"] is not None
    assert row["cosine"] == pytest.approx(
        torch.cosine_similarity(ours, theirs).mean().item(), abs=1e-3
    )
    assert row["shared_neighbours"] == pytest.approx(np.mean(shared), abs=0.01)
    assert row["neighbour_accuracy"] == pytest.approx(we.float().mean().item())
    assert row["teacher_neighbour_accuracy"] == pytest.approx(they.float().mean().item())
    assert row["lost"] == (they > we).sum() > 20

    assert "Neighbour accuracy" in kdviz_command("report", "study").out

    (one,) = read_likeness(study := Study(tmp_path / "study"), study.scope(), every_epoch=True)
    assert np.isfinite(one.curve("neighbour_accuracy")).sum(axis=0).tolist() == [25, 25]
    judged = kdviz_command(
        "gate", "study", "--candidate", "student", "--reference", "teacher", "--json"
    )
    result = json.loads(judged.out)
    assert (judged.code, result["measure"]) == (3, "neighbour_accuracy")
    assert result["overall"]["lost"] == row["lost"]


def test_photos_that_vary_together_prove_less():
    assert margins.overall_verdict(Tally(200, 0, 0), 0.02) == "pass"
    assert margins.overall_verdict(Tally(200, 0, 0, 2), 0.02) == "undecided"
    error = (2 * (5000 - 1000**2 / 50_000)) ** 0.5 / 50_000
    high = margins.upper_bound(Tally(50_000, 3000, 2000, 2))
    assert high == pytest.approx(0.02 + 1.645 * error, abs=5e-5)
