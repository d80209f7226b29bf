"""Maps with grain: against exact answers, against the literal schedule, and through a study."""

import csv
import io

import numpy as np
import pytest
import torch
from cases import cases
from making import FACTORY, edit, kdviz_command, make_photos, measured, save, tiny, unavailable
from test_solvers import gains, linear_network, schedule_by_hand
from torch import nn

import kdviz
from kdviz.entropy import precision
from kdviz.entropy.closed_form import BIAS, BIAS_BY_NOISE, _main_axes
from kdviz.entropy.probe import contrast
from kdviz.entropy.result import Request, rms
from kdviz.entropy.schedule import solved_entropy
from kdviz.entropy.slopes import denoised
from kdviz.entropy.solve import entropy_maps
from kdviz.study.manifest import read_manifest

CPU = torch.device("cpu")
IMAGES = torch.randn(3, 3, 32, 32, generator=torch.Generator().manual_seed(0))
BLACK = torch.zeros(3, 32, 32)
GAINS = torch.tensor(np.kron(gains(), np.ones((2, 2))), dtype=torch.float32)


class Pixelwise(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


def pixelwise(function):
    return nn.Sequential(Pixelwise(function))


def test_contrast_is_the_root_of_the_channels_mean_variance_with_a_floor():
    sizes, offsets = torch.tensor([[1.0, 2, 2], [5, -5, 0]])[:, :, None, None]
    image = IMAGES[0].sign() * sizes + offsets
    assert contrast(torch.stack([image, BLACK])).tolist() == pytest.approx([3**0.5, 0.4], rel=0.01)


@pytest.mark.parametrize(
    ("method", "width", "bound"),
    [("reference", 512, 0.015), ("fast", 512, 0.035), ("fast", 8, 0.04), ("fast", 3, 0.003)],
)
def test_a_linear_network_gets_its_exact_map(method, width, bound):
    """Grain changes nothing there. Up to four outputs, the directions are an exact basis."""
    network, derivative = linear_network(width)
    settings = {"tolerance": bound + 0.01} if method == "fast" else {}
    found = kdviz.entropy_map(network, BLACK, "1", method, grain=0.5, **settings)
    assert rms(found.entropy - schedule_by_hand(derivative)) < max(bound, 0.01) and found.reached


@pytest.mark.parametrize("method", ["fast", "reference"])
def test_a_square_is_kept_by_its_pixels_and_its_grain(method):
    """For f = x², the slope is E(2(x + g))² = 4(x² + var g), and the even part is negligible."""
    image = (0.3 * GAINS - 0.3).expand(3, -1, -1)
    a = (0.3 * gains() - 0.3) ** 2 + (0.5 * 0.4) ** 2
    assert contrast(image[None]).item() == pytest.approx(0.4)
    exact = schedule_by_hand(lambda sigma: 2 * a * sigma / (a.sum() * 0.01**2))
    found = kdviz.entropy_map(pixelwise(torch.square), image, "0", method, grain=0.5)
    assert rms(found.entropy - exact) < 0.035 < exact.std() / 3


def test_converged_takes_grain():
    network = pixelwise(lambda x: GAINS * x.square())
    found = kdviz.entropy_map(network, BLACK, "0", "converged", grain=0.5)
    a = gains() ** 2
    exact = 0.5 * np.log(2 * np.pi * np.e * 1.5 * 0.01**2 * a.sum() / (256 * a))
    assert found.reached and rms(found.entropy - exact) < 0.05


def test_the_stated_error_is_the_true_one_and_follows_the_tolerance():
    """A linear network has none of the bias that is stated for real ones, so that is taken off."""
    network, derivative = linear_network(64)
    bias = np.hypot(BIAS, BIAS_BY_NOISE * 0.015 / 0.2)  # σ is about 0.015, and the grain 0.2
    for tolerance in (0.04, 0.012):
        maps = [
            kdviz.entropy_map(network, BLACK, "1", seed=seed, grain=0.5, tolerance=tolerance)
            for seed in range(4)
        ]
        true = rms(np.array([found.entropy for found in maps]) - schedule_by_hand(derivative))
        sampling = np.sqrt(np.mean([m.error**2 for m in maps]) - bias**2)
        assert true < tolerance and 1 / 1.3 < sampling / true < 1.3


def test_the_schedule_solved_without_steps_is_the_schedule():
    a = gains() ** 2
    exact = schedule_by_hand(lambda sigma: 2 * a * sigma / (a.sum() * 0.01**2))
    solved = solved_entropy(torch.tensor(a / a.mean(), dtype=torch.float32)[None, None], 6)
    assert (solved[0, 0].numpy() - exact).std() < 0.003 < exact.std() / 30


def test_denoising_takes_noise_from_a_smooth_map_and_leaves_a_sharp_feature():
    noise = (0.15 * torch.randn(34, 16, 16, generator=torch.Generator().manual_seed(0))).exp()

    def before_and_after(truth):
        seen = truth * noise[33]
        replicates = torch.cat([seen[None], seen * noise[:32]])
        replicates /= replicates.mean(dim=(1, 2), keepdim=True)
        return replicates[0], denoised(replicates[None])[0, 0]

    smooth = torch.linspace(0.3, 1.7, 16).expand(16, 16)
    before, after = ((one - smooth).std() for one in before_and_after(smooth))
    assert after < 0.6 * before
    tagged = torch.ones(16, 16)
    tagged[:2, :2] = 40
    _, after = before_and_after(tagged)
    assert (after[:2, :2].mean() / after[2, :2].mean()).log() > 0.9 * np.log(40)  # entropy is a log


def test_the_main_axes_are_those_of_the_svd_and_zero_where_none_is_left():
    features = torch.randn(2, 12, 30, generator=torch.Generator().manual_seed(0))
    features = 5 + features * 0.3 ** torch.arange(30.0)
    features[1, 3:] = 0
    many, few = _main_axes(features, np.array([12, 3]))
    exact = torch.linalg.svd(features[0] - features[0].mean(dim=0)).Vh[:4]
    torch.testing.assert_close((many @ exact.T).abs(), torch.eye(4), atol=0.02, rtol=0)
    torch.testing.assert_close(few @ few.T, torch.diag(torch.tensor([1.0, 1, 0, 0])))


def test_in_bfloat16_only_gradients_are_rounded_and_the_map_stays(monkeypatch):
    monkeypatch.setattr(precision, "LEAST_WEIGHTS", 0)
    network, kinds, maps = tiny(), set(), []
    network.conv.register_forward_hook(lambda _, x, y: kinds.add((y.requires_grad, y.dtype)))
    for has in (False, True):
        kinds.clear()
        monkeypatch.setattr(precision, "has_bfloat16", lambda _, has=has: has)
        maps.append(kdviz.entropy_map(network, IMAGES[0], "feature", device="cpu"))
    assert kinds == {(False, torch.float32), (True, torch.bfloat16)}
    assert 0 < rms(maps[0].entropy - maps[1].entropy) < 0.02


@pytest.mark.parametrize(
    ("width", "groups", "grain", "device", "suits"),
    [
        (1024, 1, 0.5, "cpu", True),
        (64, 1, 0.5, "cpu", False),
        (1024, 1, 0.05, "cpu", False),
        (1024, 1024, 0.5, "cpu", False),
        (1024, 1024, 0.5, "cuda", True),
    ],
)
def test_bfloat16_follows_from_the_network(width, groups, grain, device, suits, monkeypatch):
    with torch.device("meta"):
        network = nn.Sequential(nn.Conv2d(width, width, 3, groups=groups), nn.Linear(width, width))
    monkeypatch.setattr(precision, "has_bfloat16", lambda _: True)
    assert precision.suits_bfloat16(network, torch.device(device), grain) == suits


def test_the_first_sketch_takes_one_pass_and_leaves_the_map_as_it_is():
    network, images, sketches = pixelwise(lambda x: GAINS * x), [], []
    network[0].register_forward_pre_hook(lambda _, x: images.append(len(x[0])))
    request = Request(grain=0.5, preview=lambda maps: sketches.append((sum(images), maps[0])))
    (found,) = entropy_maps(network, IMAGES[:1], "0", request, CPU)
    unwatched = kdviz.entropy_map(network, IMAGES[0], "0", device="cpu")
    forward_passes, sketch = sketches[0]
    assert forward_passes == 2  # the other one finds the layer
    assert np.corrcoef(sketch.ravel(), found.entropy.ravel())[0, 1] > 0.3
    assert np.array_equal(found.entropy, unwatched.entropy)


def test_where_the_closed_form_fails_fast_notices_and_runs_the_schedule():
    """Grain far below the noise leaves f = x² quadratic in it, so D grows as σ⁴."""
    network, a = pixelwise(lambda x: GAINS * x.square()), gains() ** 2
    exact = kdviz.entropy_map(network, BLACK, "0", "reference", grain=0.005)
    found = kdviz.entropy_map(network, BLACK, "0", seed=1, grain=0.005)
    linear = schedule_by_hand(lambda sigma: 2 * a * sigma / (a.sum() * 0.01**2))
    assert rms(found.entropy - exact.entropy) < 0.04 < rms(linear - exact.entropy)
    assert found.method == "fast" and found.passes < exact.passes


def test_one_photo_of_a_batch_can_fail_the_closed_form_alone():
    network, images = pixelwise(lambda x: GAINS * x.square()), torch.stack([BLACK, 3 * IMAGES[0]])
    together = entropy_maps(network, images, "0", Request(grain=0.02), CPU)
    assert together[0].passes > 1000 > together[1].passes
    for image, shared in zip(images, together, strict=True):
        alone = kdviz.entropy_map(network, image, "0", grain=0.02, device="cpu")
        assert rms(shared.entropy - alone.entropy) < 1e-3


@pytest.mark.parametrize("name", ["grain/dog-resnet18-128", "grain/dark-owl-resnet18-fc-128"])
def test_fast_meets_the_independent_maps(name):
    (case,) = cases([name])
    try:
        subject = case.load()
    except kdviz.KdvizError as error:
        unavailable(error)
    found = kdviz.entropy_map(*subject, grain=0.5)
    assert rms(found.entropy - case.entropy) < 0.04


def first_grain(model, image, **options):
    """The grain of the first sample, in units of the photo's contrast."""
    seen = []
    with model.register_forward_pre_hook(lambda _, x: seen.append(x[0][0].detach().clone())):
        entropy_maps(model, image[None], "feature", Request(grain=0.5), CPU, **options)
    return next(g for x in seen if (g := (x - image) / contrast(image[None])).std() > 0.1).flatten()


def test_each_photo_has_its_own_noise_which_every_network_shares():
    one, again, other = (first_grain(tiny(k), IMAGES[i]) for k, i in ((0, 0), (1, 0), (0, 1)))
    assert one.std() == pytest.approx(0.5, rel=0.05) and torch.equal(one, again)
    assert abs(np.corrcoef(one, other)[0, 1]) < 0.1
    named = (first_grain(tiny(), image, names=["cat"]) for image in (IMAGES[0], 2 * IMAGES[0]))
    assert torch.allclose(*named, atol=1e-4)  # one photo under two normalisations


def test_a_map_does_not_depend_on_what_shared_its_batch():
    images = IMAGES * torch.tensor([1, 0.01, 3])[:, None, None, None]
    together = entropy_maps(tiny(), images, "feature", Request(grain=0.5), CPU)
    for image, shared in zip(images, together, strict=True):
        alone = kdviz.entropy_map(tiny(), image, "feature", grain=0.5, device="cpu")
        assert rms(shared.entropy - alone.entropy) < 1e-3 and shared.passes == alone.passes


def test_previews_progress_and_cancelling():
    previews, fractions, network = [], [], tiny()
    request = Request(grain=0.5, preview=previews.append, progress=fractions.append)
    (found,) = entropy_maps(network, IMAGES[:1], "feature", request, CPU)
    assert len(previews) > 1 and np.array_equal(previews[-1][0], found.entropy)
    assert fractions == sorted(fractions) and fractions[-1] == 1

    def cancel(fraction):
        if fraction > 0:
            raise InterruptedError

    with pytest.raises(InterruptedError):
        kdviz.entropy_map(network, IMAGES[0], "feature", grain=0.5, progress=cancel)
    assert network.training and "forward" not in vars(network.conv)


@pytest.mark.parametrize("grain", [-0.5, float("nan"), 50])
def test_a_grain_out_of_range_is_refused(grain, study):
    with pytest.raises(kdviz.KdvizError, match="grain must lie between"):
        kdviz.entropy_map(tiny(), IMAGES[0], "feature", grain=grain)
    ran = kdviz_command("report", study, "--grain", grain)
    assert ran.code == 1 and "grain must lie between" in ran.err


def test_a_dead_layer_has_no_map():
    with pytest.raises(kdviz.KdvizError, match="does not move"):
        kdviz.entropy_map(pixelwise(lambda x: (x - 100).relu()), BLACK, "0", grain=0.5)


def test_one_study_holds_both_kinds_and_every_export_says_which(study):
    measured(study)
    published = kdviz.open_study(study).maps("student")
    assert np.isnan(kdviz.open_study(study).maps("student", grain=0.5)).all()
    assert "kdviz measure --grain 0.5" in kdviz_command("report", study, "--grain", 0.5).out
    assert "has 14 of 14" in kdviz_command("measure", study, "--allow-code", "--grain", 0.5).out

    edit(study / "study.toml", "format = 1", "format = 1\ngrain = 0.5")
    results = kdviz.open_study(study)
    assert "Measured 0" in measured(study).out
    assert np.array_equal(results.maps("student", grain=0), published)
    assert np.isfinite(grainy := results.maps("student")).all() and (grainy != published).any()
    assert (results.findings()["grain"], results.findings(grain=0)["grain"]) == (0.5, 0)
    assert (results.curves("student").n_fg != results.curves("student", grain=0).n_fg).any()
    for flags, grain, words in (([], 0.5, "with grain 0.5"), (["--grain", 0], 0, "as published")):
        files = {kind: study / f"r.{kind}" for kind in ("txt", "tex", "html", "csv", "npz")}
        for file in files.values():
            assert kdviz_command("report", study, "--out", file, *flags).code == 0
        assert all(words in files[kind].read_text("utf-8") for kind in ("txt", "tex", "html"))
        rows = csv.DictReader(io.StringIO(files["csv"].read_text("utf-8")))
        assert (
            {float(row["grain"]) for row in rows}
            == {grain}
            == {np.load(files["npz"])["grain"].item()}
        )


def test_init_and_the_recorder_give_a_new_study_grain_unless_told_otherwise(tmp_path):
    photos, model = make_photos(tmp_path / "photos"), f"{save(FACTORY, tmp_path / 'net.py')}:make"
    flags = ["--student", model, "--preset", "imagenet", "--images", photos]
    kdviz_command("init", tmp_path / "a", *flags)
    kdviz_command("init", tmp_path / "b", *flags, "--grain", 0)
    for name, grain in (("c", None), ("d", 0)):
        given = {"architecture": model, "images": photos, "preset": "imagenet", "grain": grain}
        kdviz.Recorder(tmp_path / name, "baseline", tiny(), **given).close()
    assert [read_manifest(tmp_path / name).grain for name in "abcd"] == [0.5, 0, 0.5, 0]
