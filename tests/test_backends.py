"""Every re-identification backend, run for real."""

import pickle
import shutil
import sys

import cv2
import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from clips import portrait
from stage import Actor, Colours, detect, draw, ids_of, play, walk
from ultralytics import YOLO

import mot_plugins
from mot_plugins import Detections, InputError, SetupError, Tracker, reid
from mot_plugins.adapters.yunet import FaceDetector
from mot_plugins.cli.main import main
from mot_plugins.models import graphs, hub
from mot_plugins.reid.sface import align

CPU = torch.device("cpu")


def unit(vectors):
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def knows_a_returning_object(spec):
    tracker = Tracker(reid=spec)
    before = play(tracker, walk([0, 1, 2], 5))
    after = play(tracker, walk([1], 5, x=110), place=1)
    return tracker.people.resolve(max(after[1])) in before[1]


def pooling_model(path, batch="n", size=("h", "w")):
    """The mean of each channel in three bands."""
    text = f"""<ir_version: 8, opset_import: ["": 13]>
    bands (float[{batch}, 3, {size[0]}, {size[1]}] x) => (float[{batch}, 9] y) {{
        pooled = AveragePool<kernel_shape = [8, 8], strides = [8, 8]>(x)
        y = Flatten(pooled)
    }}"""
    onnx.save(onnx.parser.parse_model(text), path)
    return path


@pytest.fixture(scope="module")
def faces(face_models):
    found = FaceDetector()(portrait())
    return found[found.scores > 0.6]


def test_the_rewritten_sface_equals_the_published_graph(face_models):
    path, images = hub.fetch(hub.SFACE), np.random.default_rng(0).uniform(0, 255, (2, 3, 112, 112))
    published, ours = (onnxruntime.InferenceSession(model) for model in (path, graphs.sface(path)))
    images = images.astype(np.float32)
    expected = [published.run(None, {"data": image[None]})[0][0] for image in images]
    assert ours.run(None, {"data": images})[0] == pytest.approx(np.array(expected), abs=1e-3)


def test_yunet_is_rewritten_alike_from_an_older_opset(face_models, tmp_path):
    """As published, the graph is of opset 11, with its weights listed among the inputs."""
    older = onnx.load(hub.fetch(hub.YUNET))
    older.opset_import[0].version, older.ir_version = 11, 6
    for weight in older.graph.initializer:
        older.graph.input.append(
            onnx.helper.make_tensor_value_info(weight.name, weight.data_type, weight.dims)
        )
    onnx.save(onnx.shape_inference.infer_shapes(older), tmp_path / "older.onnx")
    images = {"images": np.random.default_rng(0).random((2, 3, 64, 96), np.float32)}
    first, second = (
        onnxruntime.InferenceSession(graphs.yunet(path)).run(None, images)[0]
        for path in (hub.fetch(hub.YUNET), tmp_path / "older.onnx")
    )
    assert first.shape == (2, 20, 126)
    assert np.allclose(first, second, atol=1e-3)


def test_sface_aligns_as_opencv_does(faces):
    row = np.concatenate([faces.boxes[0], faces.keypoints[0].ravel(), [1]]).astype(np.float32)
    expected = cv2.FaceRecognizerSF.create(str(hub.fetch(hub.SFACE)), "").alignCrop(portrait(), row)
    assert cv2.absdiff(align(portrait(), faces.keypoints[0]), expected).mean() < 1


def test_sface_finds_the_landmarks_that_it_is_not_given(faces):
    backend, image = reid.create("sface", CPU), portrait()
    given = unit(backend.describe(image, faces))
    for keypoints in (None, np.zeros((2, 5, 2)), np.ones((2, 17, 2))):
        found = unit(backend.describe(image, Detections(faces.boxes, keypoints=keypoints)))
        assert (np.diag(given @ found.T) > 0.7).all()
        assert given[0] @ found[1] < 0.35
    assert not backend.describe(image, Detections([[0, 0, 100, 120]])).any()


@pytest.mark.parametrize("as_pack", [False, True])
def test_insightface_runs_a_file_or_a_pack(faces, tmp_path, as_pack):
    for model in (hub.SFACE, hub.YUNET):
        shutil.copy(hub.fetch(model), tmp_path)
    source = tmp_path if as_pack else tmp_path / hub.SFACE.name
    theirs, ours = (
        unit(reid.create(spec, CPU).describe(portrait(), faces))
        for spec in (f"insightface:{source}", "sface")
    )
    assert np.diag(theirs @ ours.T) == pytest.approx(1, abs=0.01)


def test_timm_runs_a_pretrained_network(need):
    try:
        assert knows_a_returning_object("timm:resnet18.a1_in1k")
    except SetupError as error:
        need(str(error))


@pytest.mark.parametrize(("batch", "size"), [("n", ("h", "w")), (2, (24, 8))])
def test_onnx_applies_the_stated_preprocessing(tmp_path, batch, size):
    spec = f"onnx:{pooling_model(tmp_path / 'm.onnx', batch, size)}?size=24x8&mean=100&std=1,2,4"
    image, boxes = np.full((50, 50, 3), (140, 120, 110), np.uint8), Detections([[5, 5, 30, 40]] * 3)
    for order, expected in (("rgb", [10, 10, 10]), ("bgr", [40, 10, 2.5])):
        vectors = reid.create(f"{spec}&order={order}", CPU).describe(image, boxes)
        assert vectors[:, ::3].tolist() == [expected] * 3
    assert knows_a_returning_object(spec)


def test_ultralytics_runs_an_onnx_model_and_a_checkpoint(tmp_path):
    assert knows_a_returning_object(
        f"ultralytics:{pooling_model(tmp_path / 'm.onnx', 'n', (24, 8))}"
    )
    YOLO("yolo26n-cls.yaml").save(tmp_path / "untrained.pt")
    actors = [Actor(0, 50), Actor(1, 200)]
    backend = reid.create(f"ultralytics:{tmp_path / 'untrained.pt'}", CPU)
    vectors = backend.describe(draw(actors), detect(actors))
    assert vectors.shape == (2, 256)
    assert not np.array_equal(*vectors)


def test_a_checkpoint_named_in_a_config_runs_no_code(tmp_path):
    class Marker:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    torch.save({"model": Marker()}, tmp_path / "bad.pt", pickle_module=pickle)
    with pytest.raises(InputError, match="cannot load"):
        Tracker(reid=f"ultralytics:{tmp_path / 'bad.pt'}")
    assert not (tmp_path / "ran").exists()


def test_detector_takes_yolos_own_features():
    mot_plugins.register()
    model, tracker = YOLO("yolo26n.yaml"), mot_plugins.config("renn", reid="detector", min_score=0)
    options = {"imgsz": 64, "conf": 0.0, "max_det": 3, "verbose": False}
    [result] = model.track(portrait(), tracker=tracker, **options)
    assert ids_of(result)
    assert model.predictor.trackers[0].tracker.described == len(result)
    with pytest.raises(InputError, match="uses NMS"):
        YOLO("yolo26n.yaml").track(portrait(), tracker=tracker, nms=False, **options)


def test_a_users_own_object_is_a_backend():
    mot_plugins.register_backend("colours", Colours())
    assert knows_a_returning_object("colours")
    with pytest.raises(InputError, match="an object with describe"):
        mot_plugins.register_backend("colours", Colours)
    with pytest.raises(InputError, match="taken"):
        mot_plugins.register_backend("sface", Colours())


def test_auto_follows_the_class_names_and_says_so(face_models, caplog):
    caplog.set_level("INFO")
    assert Tracker(names={0: "person", 1: "Face"}).reid == "sface, osnet"
    assert Tracker(names={0: "person", 1: "car"}).reid == "sface, osnet, odl"
    assert Tracker(names={0: "personnel", 1: "surface"}).reid == "odl"
    assert "auto takes sface" in caplog.text
    assert "auto takes odl" in caplog.text


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("sfcae", "did you mean 'sface'"),
        ("antigravity:fly", "there is no backend"),
        ("timm", "write timm:NAME"),
        ("odl:big", "write odl,"),
        ("onnx:absent.onnx", "no file 'absent.onnx'"),
        ("onnx:m.onnx", "size=HEIGHTxWIDTH"),
        ("onnx:m.onnx?means=1", "did you mean 'mean'"),
        ("onnx:m.onnx?mean=1,2", "cannot read"),
        ("onnx:text.onnx", "cannot load the model"),
        ("insightface:absent.onnx", "no file or folder"),
        ("ultralytics:model.torchscript", ".pt or .onnx"),
    ],
)
def test_a_wrong_backend_gets_one_line(spec, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pooling_model(tmp_path / "m.onnx")
    (tmp_path / "text.onnx").write_text("not a model")
    with pytest.raises(InputError, match=message) as caught:
        Tracker(reid=spec)
    assert "\n" not in str(caught.value)
    assert "antigravity" not in sys.modules


def test_backends_lists_each_with_its_state(capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, "timm", None)
    assert main(["backends"]) == 0
    lines = {line.split()[0]: line for line in capsys.readouterr().out.splitlines()}
    assert len(lines) == 1 + len(reid.registry.BUILT_IN)
    assert lines["odl"].endswith("ready")
    assert lines["timm:NAME"].endswith("needs the [timm] extra")


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
def test_sface_on_cuda_equals_the_cpu(faces):
    if "CUDAExecutionProvider" not in onnxruntime.get_available_providers():
        pytest.skip("needs onnxruntime-gpu")
    cpu, cuda = (reid.create("sface", torch.device(name)) for name in ("cpu", "cuda"))
    assert cuda.describe(portrait(), faces) == pytest.approx(
        cpu.describe(portrait(), faces), abs=0.02
    )


def test_a_runtime_without_cuda_is_an_error_when_cuda_is_asked_for(face_models):
    if "CUDAExecutionProvider" in onnxruntime.get_available_providers():
        pytest.skip("the runtime has CUDA")
    with pytest.warns(UserWarning), pytest.raises(SetupError, match=r"\[gpu\] extra"):
        reid.create("sface", torch.device("cuda"))
