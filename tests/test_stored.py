"""What users stored with a release opens in every later one. The files in `stored/VERSION` are never remade.

Their models learnt the discs of `tests/rasters.py` with most weights held at zero, which keeps them small.
"""

import json
import shutil
from pathlib import Path

import pytest

import msdetect
from msdetect.core import model
from msdetect.core.metrics import match_points
from msdetect.labels.dataset import find_labelled
from msdetect.networks.weights import restore
from msdetect.reporting import results

STORED = Path(__file__).with_name("stored")


@pytest.fixture(params=sorted(STORED.iterdir()), ids=lambda folder: folder.name)
def project(request, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(request.param, tmp_path / "project"))


def test_the_current_formats_have_samples():
    assert (STORED / str(model.FORMAT_VERSION) / "detector.msd").is_file()
    assert (STORED / str(results.FORMAT_VERSION) / "detector" / results.RESULT).is_file()


@pytest.mark.parametrize("kind", ["detector", "regressor"])
def test_a_model_counts_as_it_did_and_its_result_opens(project, kind):
    stored, record = results.read_count(kind), json.loads(Path(kind, results.RESULT).read_bytes())
    assert (stored.total, stored.source) == (pytest.approx(record["count"], abs=0.01), Path("field.tif").resolve())
    assert stored.total > 20
    assert msdetect.count("field.tif", model=f"{kind}.msd")["count"] == pytest.approx(stored.total, rel=0.02)
    assert msdetect.report(kind)["count"] == pytest.approx(stored.total, abs=0.1)
    assert restore(model.load_model(f"{kind}.msd")).state_dict()


@pytest.mark.parametrize("project", [STORED / "1"], ids="1", indirect=True)
def test_a_patch_still_finds_its_imagery_and_plants(project):
    (item,) = find_labelled(["labels"])
    plants = results.read_count("detector").plants
    assert item.scene.path.name == "field.tif"
    assert len(match_points(item.labels.plants.centres, plants.centres, 6)) == len(item.labels.plants) == len(plants)


@pytest.mark.parametrize("project", [STORED / "2"], ids="2", indirect=True)
def test_corrections_still_find_their_imagery(project):
    (scene,) = msdetect.count("field.tif", model="detector.msd", project="corrected")["scenes"]
    assert scene["by_hand"] == {"added": 1, "removed": 3}
