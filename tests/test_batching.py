"""What a GPU needs of the solver, run on every device there is. It takes only torch and NumPy."""

import warnings
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch import nn
from torch.overrides import TorchFunctionMode

import kdviz
from kdviz.entropy import batches, fast
from kdviz.entropy.result import Request, rms
from kdviz.entropy.solve import entropy_maps
from kdviz.networks.devices import choose_device

CPU = torch.device("cpu")
IMAGES = torch.randn(3, 3, 32, 32, generator=torch.Generator().manual_seed(0))
IMAGES[1] *= 0.01  # so flat that its noise shifts the feature, and its effort differs


@pytest.fixture(params=["cpu", pytest.param("gpu", marks=pytest.mark.gpu)])
def device(request):
    if request.param == "gpu" and choose_device() == CPU:
        pytest.skip("no GPU")
    return choose_device() if request.param == "gpu" else CPU


def network():
    torch.manual_seed(0)
    layers = nn.Conv2d(3, 8, 4, 2, 1, bias=False), nn.BatchNorm2d(8), nn.ReLU(), nn.Flatten()
    return nn.Sequential(*layers, nn.Linear(8 * 16 * 16, 40), nn.Linear(40, 2)).eval()


def maps(images, device, model=None, **settings):
    return entropy_maps(model or network(), images, "4", Request(**settings), device)


def test_a_map_does_not_depend_on_what_shared_its_batch(device):
    together = maps(IMAGES, device)
    assert len({m.passes for m in together}) > 1
    for image, shared in zip(IMAGES, together, strict=True):
        (alone,) = maps(image[None], device)
        assert rms(shared.entropy - alone.entropy) < (1e-3 if device == CPU else alone.error)
    assert rms(together[0].entropy - together[1].entropy) > 2 * together[0].error


def test_fast_meets_the_reference_in_a_shared_batch(device):
    found, exact = (maps(IMAGES[:2], device, solver=method) for method in ("fast", "reference"))
    assert max(rms(a.entropy - b.entropy) for a, b in zip(found, exact, strict=True)) < 0.05


def test_running_out_of_memory_costs_nothing_but_time(device):
    model, sizes = network().to(device), []

    def small_memory(_, inputs):
        sizes.append(len(inputs[0]))
        if sizes[-1] > room:
            raise torch.OutOfMemoryError("CUDA out of memory.")

    model[0].register_forward_pre_hook(small_memory)
    room = 1000
    roomy, room = maps(IMAGES, device, model), 5
    sizes.clear()
    for one, other in zip(roomy, maps(IMAGES, device, model), strict=True):
        assert rms(one.entropy - other.entropy) < (1e-3 if device == CPU else one.error)
    assert 0 < sum(size > room for size in sizes) < 6
    room = 1
    with pytest.raises(kdviz.KdvizError, match="too little free memory"):
        maps(IMAGES, device, model)


def test_the_batch_fits_itself_to_free_memory(monkeypatch):
    """The image is 12 kB, and the ReLU keeps as much again."""
    for free, batch in ((720 * 1024, 10), (1, 2), (10**12, batches.GPU_BATCH)):
        monkeypatch.setattr(batches, "free_memory", lambda _, free=free: free)
        assert batches.fitting_batch(nn.ReLU(), IMAGES[0]) == batch


def test_news_that_lags_as_on_a_gpu_gives_the_same_map(monkeypatch):
    prompt = maps(IMAGES, CPU)
    monkeypatch.setattr(batches, "lag_of", lambda _: 1)
    for one, late in zip(prompt, maps(IMAGES, CPU), strict=True):
        assert rms(one.entropy - late.entropy) < one.error


def test_within_a_run_the_host_reads_nothing_but_one_status_a_round(monkeypatch):
    reads, rounds, run, post = [], [], fast._run, batches.AsyncStatus.post

    class Reads(TorchFunctionMode):
        def __torch_function__(self, function, _, args=(), kwargs=None):
            waits = ("item", "tolist", "numpy", "nonzero", "__bool__", "__float__", "__int__")
            reads.extend([function.__name__] * (function.__name__ in waits))
            return function(*args, **kwargs or {})

    def watched(*args):
        with Reads():
            return run(*args)

    monkeypatch.setattr(fast, "_run", watched)
    monkeypatch.setattr(batches.AsyncStatus, "post", lambda *args: rounds.append(post(*args)))
    maps(IMAGES, CPU, tolerance=1)
    assert reads == ["numpy"] * (1 + len(rounds)) and len(rounds) > 8


@pytest.mark.gpu
def test_on_cuda_no_round_synchronises(monkeypatch):
    if not torch.cuda.is_available():
        pytest.skip("no CUDA")
    run, waits = fast._run, []

    def watched(*args):
        with warnings.catch_warnings(record=True, action="always") as caught:
            torch.cuda.set_sync_debug_mode("warn")
            schedule = run(*args)
            torch.cuda.set_sync_debug_mode("default")
        waits.append(sum("synchronizing CUDA" in str(warning.message) for warning in caught))
        return schedule

    monkeypatch.setattr(fast, "_run", watched)
    maps(IMAGES, choose_device("cuda"))
    assert max(waits) == 1  # for the first status, before any round


def test_nothing_past_the_layer_runs_and_no_weight_gets_a_gradient(device):
    model, seen = network().to(device), []
    model[5].register_forward_pre_hook(lambda _, inputs: seen.append(len(inputs[0])))
    model[4].register_forward_pre_hook(lambda m, _: seen.extend([m] * m.weight.requires_grad))
    maps(IMAGES[:1], device, model)
    assert seen == [1]  # the one whole pass that counts how often the layer is called
    assert all(p.grad is None and p.requires_grad for p in model.parameters())


def test_previews_come_early_and_sharpen_without_changing_the_map(device):
    previews, request = [], Request()
    model, image = network(), IMAGES[:1]
    (found,) = entropy_maps(model, image, "4", replace(request, preview=previews.append), device)
    distances = [rms(preview[0] - found.entropy) for preview in previews]
    assert len(previews) > 10 and distances[0] > distances[5] > distances[-1] == 0
    assert np.allclose(found.entropy, maps(image, device)[0].entropy, atol=1e-4)


def test_a_tighter_tolerance_gives_a_smaller_error(device):
    exact = np.mean(
        [maps(IMAGES[:1], device, solver="reference", seed=s)[0].entropy for s in (1, 2)], 0
    )
    usual, tight = (maps(IMAGES[:1], device, tolerance=t)[0] for t in (0.04, 0.01))
    assert tight.error < usual.error and tight.passes > 2 * usual.passes
    assert rms(tight.entropy - exact) < rms(usual.entropy - exact)
    with pytest.raises(kdviz.KdvizError, match="tolerance"):
        maps(IMAGES, device, tolerance=0)
