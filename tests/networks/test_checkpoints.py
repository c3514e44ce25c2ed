"""Other people's checkpoints, and the graph for Deepness."""

import json

import numpy as np
import onnx
import openvino
import pytest
import torch

import msdetect
from msdetect.core.model import write_model
from msdetect.counting.openvino_runtime import OpenVinoRuntime
from msdetect.networks.checkpoints import read_checkpoint
from msdetect.networks.export import to_model
from msdetect.networks.upstream import DetectionModel
from msdetect.networks.weights import build, restore, transfer
from tests.rasters import dotted, write_points, write_raster

IMAGE = dotted(0, 192, 128)[0]


def saved(arch, folder, **train_args):
    """An untrained network whose normalisation has seen the image, so that its outputs vary."""
    torch.manual_seed(0)
    network = DetectionModel(f"{arch}.yaml", nc=2, verbose=False)
    for layer in network.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1
    with torch.no_grad():
        network.train()(torch.cat([torch.from_numpy(IMAGE[None]) / 255, torch.rand(1, *IMAGE.shape)]))
    torch.save({"model": network.eval(), "train_args": {"task": "detect", **train_args}}, folder / "best.pt")
    return network


@pytest.mark.parametrize("arch", ["yolov5n", "yolov8n-p2", "yolov10n", "yolo11n", "yolo12n", "yolo26n", "yolo26n-p2"])
def test_a_checkpoint_is_recognised_and_computes_what_ultralytics_does(tmp_path, arch):
    stock, images = saved(arch, tmp_path), torch.from_numpy(IMAGE[None]) / 255
    model = read_checkpoint(tmp_path / "best.pt")
    stock.end2end = False  # As its predictor sets it.
    assert model.card.arch == arch
    with torch.no_grad():
        torch.testing.assert_close(restore(model)(images)[0], stock(images)[0], atol=0.02, rtol=1e-3)


@pytest.mark.parametrize("arch", ["yolo11n", "yolo26n"])
def test_a_converted_checkpoint_gives_the_boxes_of_ultralytics_predictor(tmp_path, monkeypatch, arch):
    from ultralytics import YOLO

    core = openvino.Core()
    core.set_property("CPU", {"INFERENCE_PRECISION_HINT": "f32"})  # Random weights magnify bfloat16's rounding.
    monkeypatch.setattr(openvino, "Core", lambda: core)
    saved(arch, tmp_path)
    msdetect.convert(tmp_path / "best.pt", output=tmp_path / "m.msd")
    model = msdetect.load_model(tmp_path / "m.msd")
    ((ours,),) = OpenVinoRuntime(model).infer([IMAGE])
    as_bgr = np.ascontiguousarray(IMAGE[::-1].transpose(1, 2, 0))
    options = {"imgsz": IMAGE.shape[1:], "conf": 1e-6, "max_det": 20, "project": tmp_path, "verbose": False}
    theirs = YOLO(tmp_path / "best.pt").predict(as_bgr, **options)[0].boxes.xyxy.numpy()
    corners = np.hstack([ours[:2].T - ours[2:4].T / 2, ours[:2].T + ours[2:4].T / 2]).clip(0, (192, 128) * 2)
    assert len(theirs) == 20
    assert np.abs(theirs[:, None] - corners).max(axis=2).min(axis=1).max() < 0.5


def test_training_goes_on_from_a_newer_checkpoint(tmp_path):
    saved("yolo26n", tmp_path)
    for seed in range(3):
        data, points = dotted(seed, 200, 150)
        write_points(write_raster(tmp_path / f"data/{seed}.tif", data, pixel=None), points)
    result = msdetect.train(tmp_path / "data", weights=tmp_path / "best.pt", epochs=1, batch=4, project=tmp_path)
    assert result["arch"] == "yolo26n"


def test_the_scale_follows_from_imgsz(tmp_path):
    saved("yolov8n", tmp_path, imgsz=320)
    scales = [read_checkpoint(tmp_path / "best.pt", image_size=size).card.scale for size in (None, 160, 1280)]
    assert scales == [0.5, 2, 0.25]


@pytest.mark.parametrize(("arch", "cause"), [("yolov8n-obb", "-obb"), ("yolov8n-p6", "-p6")])
def test_other_kinds_are_refused_by_name(tmp_path, arch, cause):
    torch.save({"model": DetectionModel(f"{arch}.yaml", nc=1, verbose=False)}, tmp_path / "best.pt")
    with pytest.raises(msdetect.InputError, match=cause):
        read_checkpoint(tmp_path / "best.pt")


def test_the_graph_for_deepness_is_fixed_named_and_finds_plants_in_a_dark_tile(tmp_path):
    starter = msdetect.load_model("starter")
    network = build(card := starter.card.with_changes(bands=("R", "G", "B"), pixel_metres=0.02))
    transfer(network, card.bands, starter)
    write_model(to_model("m", card, network), tmp_path / "m.msd")
    msdetect.convert(tmp_path / "m.msd", output=tmp_path / "m.onnx", deepness=True)
    graph = onnx.load(tmp_path / "m.onnx")
    settings = {entry.key: json.loads(entry.value) for entry in graph.metadata_props}
    assert (settings["names"], settings["resolution"], len(graph.graph.output)) == ({"0": "plant"}, 2, 1)
    assert [side.dim_value for side in graph.graph.input[0].type.tensor_type.shape.dim] == [1, 3, 640, 640]
    tile, points = dotted(1, 640, 640)
    (boxes,) = openvino.compile_model(tmp_path / "m.onnx")((tile[None] // 4) / np.float32(255))[0]
    found = boxes[:2, boxes[4] >= settings["det_conf"]].T
    distances = np.linalg.norm(found[:, None] - points, axis=2)
    assert (distances.min(axis=0) < 4).mean() > 0.95 and (distances.min(axis=1) < 4).mean() > 0.95
