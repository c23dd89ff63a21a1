import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from known_scene import CAMERA, orbit, render

from bidcd.completion import Completer
from bidcd.completion.evaluation import fill_plainly
from bidcd.completion.known_cameras import KnownCameras
from bidcd.completion.networks import CompletionNetwork
from bidcd.geometry.depth_correction import NO_CORRECTION, DepthCorrection
from bidcd.learning import serving
from bidcd.learning.description import METADATA_KEY, describe
from bidcd.learning.image_encoder import ImageEncoder
from bidcd.learning.model_files import SHIPPED
from bidcd.learning.quantise import quantise
from bidcd.learning.serving import OnnxNetwork
from bidcd.sim.simulation import SimOptions, Simulation

(FRAME,) = orbit(1)
HOLED = FRAME.depth * (FRAME.rgb[..., 0] > 110)
FAST = SHIPPED["nlspn-fast"]


def inputs_and_outputs(name):
    network = CompletionNetwork.load(SHIPPED[name] / "model.safetensors")
    inputs = network.feed.encode(FRAME.rgb, HOLED, CAMERA.fx)
    with torch.no_grad():
        depth, logits = network.module.eval()(**network.with_features(network.tensors(inputs)))
    return inputs, depth[0, 0].numpy(), logits[0, 0].sigmoid().numpy()


def test_the_fast_models_files_are_one_network():
    inputs, exact, confidence = inputs_and_outputs("nlspn-fast")
    np.testing.assert_allclose(OnnxNetwork(FAST / "model-float.onnx")(inputs)[0][0], exact, atol=1e-4)
    # In 8 bits a guess may come out otherwise, but no worse, and what is sure must stay.
    (served,) = OnnxNetwork(FAST / "model.onnx")(inputs)[0]
    assert np.quantile(np.abs(served - exact)[confidence >= 0.98], 0.99) < 1e-4
    assert np.abs(served - FRAME.depth).mean() < 1.05 * np.abs(exact - FRAME.depth).mean()


def test_the_accurate_models_files_are_one_network():
    inputs, exact, _ = inputs_and_outputs("nlspn")
    inputs["features"] = ImageEncoder()(inputs["rgb"])
    np.testing.assert_allclose(OnnxNetwork(SHIPPED["nlspn"] / "model.onnx")(inputs)[0][0], exact, atol=1e-4)


def test_all_weights_together_are_under_30_mb():
    files = [path for path in FAST.parents[2].rglob("*") if path.suffix in (".onnx", ".safetensors")]
    assert 5e6 < sum(path.stat().st_size for path in files) < 30e6


def test_every_level_of_the_fast_network_is_in_use():
    network, levels = CompletionNetwork.load(FAST / "model.safetensors"), []
    for layer in (*network.module.unet.stages, *network.module.unet.merges):
        layer.register_forward_hook(lambda *arguments: levels.append(arguments[-1].max().item()))
    network.module(**network.tensors(network.feed.encode(FRAME.rgb, FRAME.depth, CAMERA.fx)))
    assert 0.1 < min(levels) <= max(levels) < 1000


@pytest.fixture(scope="module")
def in_a_bin():
    return Simulation(7, SimOptions(views=1, layout="bin", depth_error=0)).view(0).frames[0]


@pytest.mark.parametrize("model", ["nlspn-fast", "nlspn"])
def test_the_default_output_has_more_of_the_parts_than_the_camera_and_no_more_wrong(in_a_bin, model):
    frame, shot = in_a_bin.frame, in_a_bin.shot
    result = Completer(model).complete_frame(frame)
    raw, trusted, dense, plain, truth = (
        image[shot.is_part]
        for image in (frame.depth, result.trusted(), result.depth, fill_plainly(frame.depth), shot.true_depth)
    )
    assert np.mean(trusted > 0) > np.mean(raw > 0) + 0.05
    assert np.mean(np.abs(trusted - truth)[trusted > 0] > 0.005) < np.mean(np.abs(raw - truth)[raw > 0] > 0.005)
    assert np.abs(dense - truth).mean() < 0.6 * np.abs(plain - truth).mean()


def test_the_accurate_model_is_served_without_torch():
    code = "import sys; from bidcd.completion import Completer; Completer('nlspn').warm_up(); print(*sys.modules)"
    assert "torch" not in subprocess.check_output([sys.executable, "-c", code], text=True).split()


def test_an_exported_graph_gives_bidcds_own_result_from_plain_numpy(bidcd, tmp_path):
    bidcd("export", "-o", tmp_path / "completion.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "completion.onnx")
    for camera in (CAMERA, CAMERA.resized(1001, 751)):
        rgb, truth = render(FRAME.pose, camera)
        raw = np.where(rgb[..., 0] > 110, truth, np.nan).astype(np.float32)
        feed = {
            "rgb": rgb.transpose(2, 0, 1)[None],
            "raw_depth": raw[None, None],
            "camera_matrix": np.float32([camera.matrix]),
        }
        depth, confidence, source = session.run(["depth", "confidence", "source"], feed)
        expected = Completer(FAST / "model-float.onnx")(rgb, raw, camera)
        assert np.quantile(np.abs(depth[0, 0] - expected.depth), 0.999) < 1e-5
        assert np.quantile(np.abs(confidence[0, 0] - expected.confidence), 0.999) < 1e-3
        assert np.mean(source[0, 0] == expected.source) > 0.999
    assert np.array_equal(Completer(tmp_path / "completion.onnx")(rgb, raw, camera).depth, depth[0, 0])


@pytest.mark.parametrize(("unread_bias", "fits"), [(0, True), (1e5, False)])
def test_weights_that_do_not_fit_8_bits_stay_in_float(tmp_path, unread_bias, fits):
    """The network passes its input on. A second channel, which nothing reads, may take up the whole range."""
    model = onnx.parser.parse_model(f"""
        <ir_version: 9, opset_import: ["" : 18]>
        identity (float[1, 1, H, W] image) => (float[1, 1, H, W] out)
        <float[2, 1, 1, 1] widen = {{1, 0}}, float[2] bias = {{0, {unread_bias:.1f}}},
         float[1, 2, 1, 1] pick = {{1, 0}}>
        {{
            ["first"] hidden = Conv(image, widen, bias)
            ["last"] out = Conv(hidden, pick)
        }}""")
    onnx.helper.set_model_props(model, {METADATA_KEY: describe({"architecture": "identity"})})
    onnx.save(model, tmp_path / "model.onnx")
    before = (tmp_path / "model.onnx").read_bytes()
    assert quantise(tmp_path / "model.onnx", [{"image": FRAME.depth[None]}], [FRAME.depth + 0.02]) == fits
    assert (tmp_path / ("model-float.onnx" if fits else "model.onnx")).read_bytes() == before


def test_a_model_removes_the_depth_error_of_its_own_camera_only_and_only_once(tmp_path):
    found = [DepthCorrection(1.02, tilt=(0.05, 0)), DepthCorrection(1.021, tilt=(0.05, 0))]
    cameras = KnownCameras.agreed_on((CAMERA, correction) for correction in found)
    model = onnx.load(FAST / "model.onnx")
    description = {"architecture": "nlspn-fast", "notes": cameras.as_notes()}
    onnx.helper.set_model_props(model, {METADATA_KEY: describe(description)})
    onnx.save(model, tmp_path / "model.onnx")

    def error_mm(frame):
        return 1000 * np.median(np.abs(Completer(tmp_path).complete_frame(frame).depth - FRAME.depth))

    uncorrected = FRAME.with_depth(found[0].distort(FRAME.depth, CAMERA))
    assert error_mm(uncorrected) < 0.5
    assert error_mm(uncorrected.corrected(found[0])) < 0.01
    assert error_mm(replace(FRAME, intrinsics=replace(CAMERA, cx=CAMERA.cx + 0.3))) == 0


def test_a_depth_error_that_scenes_disagree_on_is_not_stored():
    for other in (DepthCorrection(0.99), NO_CORRECTION):
        assert not KnownCameras.agreed_on([(CAMERA, DepthCorrection(1.02)), (CAMERA, other)]).corrections
    assert not KnownCameras.agreed_on([(CAMERA, NO_CORRECTION)]).corrections


def test_each_rank_asks_for_its_own_gpu_and_serves_float_there(monkeypatch):
    asked = []

    class OnCuda(onnxruntime.InferenceSession):
        def __init__(self, model, options, providers):
            asked.append((model, providers[0]))
            super().__init__(model, options, [serving.CPU])

        def get_providers(self):
            return [serving.CUDA]

    monkeypatch.setenv("LOCAL_RANK", "3")
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: [serving.CUDA, serving.CPU])
    monkeypatch.setattr(onnxruntime, "InferenceSession", OnCuda)
    assert Completer().device == "CUDA"
    assert asked[-1] == ((FAST / "model-float.onnx").read_bytes(), (serving.CUDA, {"device_id": 3, "use_tf32": 0}))


def test_a_gpu_runtime_that_the_cpu_one_hides_is_named(tmp_path, monkeypatch):
    assert serving.describe_provider().startswith("run on CPU")
    Path.mkdir(tmp_path / "onnxruntime_gpu-1.0.dist-info")
    monkeypatch.syspath_prepend(tmp_path)
    assert "pip uninstall --yes onnxruntime onnxruntime-gpu" in serving.cuda_problem()
