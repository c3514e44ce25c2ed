import json
import os
import zipfile
from dataclasses import replace

import onnx
import pytest
import torch

import msdetect
from msdetect.core.errors import InputError
from msdetect.core.model import CARD, GRAPH, WEIGHTS, Card, load_model, write_model
from msdetect.counting.openvino_runtime import OpenVinoRuntime
from msdetect.networks.checkpoints import read_checkpoint
from msdetect.networks.export import to_model
from msdetect.networks.weights import build, restore
from tests.networks.test_networks import lively


@pytest.fixture(scope="module")
def model():
    card = Card(arch="yolov8n", bands=("R", "G", "NIR"), classes=("烟草",), scale=0.5, confidence=0.2)
    return to_model("m.msd", card, build(card))


@pytest.mark.parametrize("arch", ["yolov8n", "yolov8n-slim"])
def test_a_model_survives_a_file_and_a_checkpoint_that_stock_ultralytics_runs(model, tmp_path, arch):
    model = to_model("m.msd", card := model.card.with_changes(arch=arch), lively(card))
    write_model(model, tmp_path / "m.msd")
    assert load_model(tmp_path / "m.msd").id == model.id
    msdetect.convert(tmp_path / "m.msd", output=tmp_path / "m.pt")
    back, images = read_checkpoint(tmp_path / "m.pt"), torch.rand(1, 3, 64, 64)
    assert back.card.with_changes(made=None) == model.card
    assert all(map(torch.equal, restore(back)(images), restore(model)(images)))
    stock = torch.load(tmp_path / "m.pt", weights_only=False)["model"](images)[0]
    torch.testing.assert_close(stock[..., :64], restore(model)(images)[0], atol=1e-3, rtol=1e-3)
    assert (stock[:, 4, 64:] < 1e-6).all()


def test_onnx_is_valid_and_carries_the_card(model, tmp_path):
    write_model(model, tmp_path / "m.msd")
    msdetect.convert(tmp_path / "m.msd", output=tmp_path / "m.onnx")
    onnx.checker.check_model(graph := onnx.load(tmp_path / "m.onnx"))
    assert json.loads(graph.metadata_props[0].value)["bands"] == ["R", "G", "NIR"]
    with pytest.raises(InputError, match="--force"):
        msdetect.convert(tmp_path / "m.msd", output=tmp_path / "m.onnx")


def test_a_checkpoints_pickle_is_not_run(tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return os.makedirs, (str(tmp_path / "ran"),)

    torch.save({"model": MakesAFolder()}, tmp_path / "bad.pt")
    with pytest.raises(InputError, match=r"bad\.pt"):
        msdetect.convert(tmp_path / "bad.pt", output=tmp_path / "out.msd")
    assert [path.name for path in tmp_path.iterdir()] == ["bad.pt"]


def test_a_graph_that_reads_other_files_is_refused(model):
    graph = onnx.load_model_from_string(model.parts[GRAPH])
    nested = next(node for node in graph.graph.node if node.op_type == "Constant").attribute[0].t
    nested.external_data.add(key="location", value="notes.txt")
    with pytest.raises(InputError, match="reads other files"):
        OpenVinoRuntime(replace(model, parts=model.parts | {GRAPH: graph.SerializeToString()}))


@pytest.mark.parametrize(
    ("change", "cause"),
    [({"format_version": 99}, "newer msdetect"), ({"arch": "../evil"}, "architecture"), ({"scale": -1}, "scale")],
)
def test_a_bad_card_names_the_cause(model, tmp_path, change, cause):
    with zipfile.ZipFile(tmp_path / "m.msd", "w") as archive:
        archive.writestr(CARD, json.dumps(model.card.model_dump() | change))
        archive.writestr(WEIGHTS, b"")
    with pytest.raises(InputError, match=cause):
        load_model(tmp_path / "m.msd")


@pytest.mark.parametrize("suffix", [".msd", ".pt"])
def test_a_truncated_or_missing_file_is_named(model, tmp_path, suffix):
    write_model(model, tmp_path / "m.msd")
    (tmp_path / f"cut{suffix}").write_bytes((tmp_path / "m.msd").read_bytes()[:100_000])
    for name in ("cut", "absent"):
        with pytest.raises(InputError, match=name + suffix):
            msdetect.convert(tmp_path / (name + suffix), output=tmp_path / "out.onnx")


def test_a_real_checkpoint_converts_and_counts_a_real_plot(shared, cli):
    assert cli("convert", shared / "weights/maize-yolov8n.pt", "-o", "models/peer.msd")["arch"] == "yolov8n"
    plot = min((shared / "data/maize/val").glob("*.jpg"))
    assert cli("count", plot)["count"] == pytest.approx(len(plot.with_suffix(".txt").read_text().split()), rel=0.15)


@pytest.mark.parametrize("change", [{"bands": ("NIR",)}, {"classes": ("a", "b")}, {"arch": "tasselnetv2plus"}])
def test_a_graph_that_does_not_fit_its_card_is_refused(model, change):
    with pytest.raises(InputError, match="does not fit"):
        OpenVinoRuntime(model.with_changes(**change))
