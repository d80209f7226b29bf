"""Networks with no classifier are loaded, and compared by the features that they put out."""

import numpy as np
import pytest
import torch

from kdviz import similarity
from kdviz.networks.layers import survey
from kdviz.networks.loading import load_network
from kdviz.networks.names import ModelName
from kdviz.networks.outputs import outputs_of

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
