"""Our OSNet graph, against an ONNX export of its authors' network."""

import shutil
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import torch
from clips import portrait

from mot_plugins import Detections, InputError, SetupError, reid
from mot_plugins.models import cache, hub

CPU = torch.device("cpu")
BOXES = Detections([[60, 40, 420, 700], [0, 0, 9, 30], [-20, 200, 300, 260], [5, 5, 5, 5]])


@pytest.fixture(scope="module")
def weights(face_models, need):
    if not (path := face_models / hub.OSNET.name).is_file():
        need("put OSNet in the folder that MOT_PLUGINS_MODELS names")
    return path


@pytest.fixture(scope="module")
def expected(weights):
    return embeddings()


@pytest.fixture
def state(weights):
    return torch.load(weights, weights_only=True)


@pytest.fixture
def own(expected, tmp_path, monkeypatch):
    """Where the backend now looks for its weights. The cache is empty."""
    monkeypatch.setenv("MOT_PLUGINS_MODELS", str(tmp_path))
    monkeypatch.setattr(cache, "user_cache_path", lambda *_, **__: tmp_path)
    return tmp_path / hub.OSNET.name


def embeddings(device=CPU):
    return reid.create("osnet", device).describe(portrait(), BOXES)


def test_it_equals_the_export(expected, data, need):
    if not (export := data / "models" / "osnet_x0_25_msmt17.onnx").is_file():
        need(f"{export} is missing")
    theirs = reid.create(f"onnx:{export}", CPU).describe(portrait(), BOXES)
    assert expected == pytest.approx(theirs, abs=1e-3)


def test_batch_norms_with_any_statistics_are_folded(state, own, expected):
    """Each layer is scaled and shifted at random, and its batch norm set to undo that."""
    torch.manual_seed(0)
    for norm in [key.removesuffix(".running_var") for key in state if "running_var" in key]:
        parent = norm.rpartition(".")[0]
        [layer] = {f"{parent}.{each}.weight" for each in ("conv", "conv2", "0")} & state.keys()
        gain, shift, mean, variance = (
            state[f"{norm}.{key}"] for key in ("weight", "bias", "running_mean", "running_var")
        )
        scale = gain / (variance + 1e-5).sqrt()
        offset = shift + scale * (state.get(f"{parent}.0.bias", 0) - mean)
        variance.copy_(10 ** torch.empty_like(variance).uniform_(-6, 1))
        deviation = (variance + 1e-5).sqrt()
        gain.copy_(torch.empty_like(gain).uniform_(0.5, 2) * torch.randn_like(gain).sign())
        mean.copy_(torch.randn_like(mean) * deviation)
        state[layer].transpose(0, -1).mul_(scale * deviation / gain)
        shift.copy_(offset - gain * (state.get(f"{parent}.0.bias", 0) - mean) / deviation)
    torch.save(state, own)
    assert embeddings() == pytest.approx(expected, abs=1e-3)


def test_a_training_checkpoint_is_read(state, own, expected):
    state["classifier.weight"] = torch.ones(7, 512)
    torch.save({"epoch": 3, "state_dict": {f"module.{k}": v for k, v in state.items()}}, own)
    assert np.array_equal(embeddings(), expected)


@pytest.mark.parametrize("threads", [1, 2])
def test_each_crop_is_embedded_as_if_alone(weights, monkeypatch, threads):
    monkeypatch.setattr(torch, "get_num_threads", lambda: threads)
    backend = reid.create("osnet", CPU)
    crops = [portrait()[:300, :200], portrait()[:1, :1], portrait()[::-2, ::3]]
    assert np.array_equal(backend.embed(crops), [backend.embed([crop])[0] for crop in crops])
    assert backend.embed([]).shape == (0, backend.embed(crops).shape[1])


def test_the_graph_takes_a_batch(weights):
    session = cache.shared_session("osnet", CPU)
    batch = np.random.default_rng(0).uniform(0, 255, (3, 3, 256, 128)).astype(np.float32)
    alone = [session.run(None, {"images": image[None]})[0][0] for image in batch]
    assert session.run(None, {"images": batch})[0] == pytest.approx(np.array(alone), abs=1e-4)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda path, state: path.write_bytes(b""),
        lambda path, state: path.write_text("<html>Sign in</html>"),
        lambda path, state: path.write_bytes(path.read_bytes()[:100_000]),
        lambda path, state: torch.save(torch.nn.Linear(2, 2), path),
        lambda path, state: torch.save([1, 2], path),
        lambda path, state: torch.save(torch.nn.Linear(2, 2).state_dict(), path),
        lambda path, state: torch.save(state | {"fc.0.weight": torch.ones(512, 7)}, path),
        lambda path, state: torch.save(state | {"conv5.bn.bias": torch.ones(7)}, path),
        lambda path, state: torch.save(
            state | {"conv5.conv.weight": torch.ones(128, 7, 1, 1)}, path
        ),
        lambda path, state: torch.save(state | {"fc.0.bias": torch.full([512], torch.nan)}, path),
    ],
)
def test_a_damaged_or_wrong_file_gets_one_line(weights, state, own, spoil):
    shutil.copyfile(weights, own)
    spoil(own, state)
    with pytest.raises(InputError, match=f"{own.name} .*download it again$") as caught:
        embeddings()
    assert "\n" not in str(caught.value)


def test_a_missing_file_says_where_to_get_it(tmp_path, monkeypatch):
    def offline(*_, **__):
        raise OSError

    monkeypatch.setenv("MOT_PLUGINS_MODELS", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.try_to_load_from_cache", lambda *_, **__: None)
    monkeypatch.setattr("huggingface_hub.hf_hub_download", offline)
    with pytest.raises(SetupError, match=hub.OSNET.repository):
        reid.create("osnet", CPU)


@pytest.mark.parametrize("recipe", ["osnet.py", "graphs.py"])
def test_the_kept_graph_is_made_again_when_its_code_changes(weights, own, monkeypatch, recipe):
    shutil.copyfile(weights, own)
    code = shutil.copytree(Path(cache.__file__).parent, own.parent / "code")
    monkeypatch.setattr(cache, "__file__", str(code / "cache.py"))
    first = cache.model_file("osnet")
    assert cache.model_file("osnet") == first
    (code / recipe).write_text("changed")
    assert cache.model_file("osnet") != first


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
def test_cuda_equals_the_cpu(expected):
    if "CUDAExecutionProvider" not in onnxruntime.get_available_providers():
        pytest.skip("needs onnxruntime-gpu")
    assert embeddings(torch.device("cuda")) == pytest.approx(expected, abs=0.05)
