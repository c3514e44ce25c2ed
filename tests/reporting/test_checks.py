import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import msdetect
from msdetect.core.plants import Plants
from msdetect.labels.patches import list_patches, save_patch
from tests.reporting.fields import POINTS, codes, photographed, saved, words
from tools.point_patterns import as_count, planted


def checked(name, truth, patches=5):
    drawn = msdetect.report(name, check=patches, canopy=False)
    assert (drawn["interval"], drawn["check"]["drawn"], drawn["check"]["checked"]) == (None, patches, 0)
    for patch in list_patches(drawn["check"]["folder"]):
        save_patch(patch.path, truth)


def test_corrected_patches_give_an_error_bar_and_are_kept():
    truth = as_count(planted(2, shape=(30, 60), missing=0).points, widths=0.3)
    is_seen = np.random.default_rng(0).random(len(truth.plants)) > 0.15
    name = saved("short", photographed(replace(truth, plants=truth.plants[is_seen]), truth.plants))
    checked(name, truth.plants, 12)
    result = msdetect.report(name, check=14, canopy=False)
    assert (result["check"]["drawn"], result["check"]["checked"]) == (14, 12)
    assert result["count"] < result["interval"]["low"] < truth.total < result["interval"]["high"]
    assert "95% interval" in words(result)
    perfect = msdetect.report(saved(name, photographed(truth, truth.plants)), canopy=False)
    assert perfect["check"]["found"] == perfect["check"]["detected"] > 0


def test_weeds_that_a_person_marks_do_not_raise_the_total():
    count = as_count(POINTS)
    weeds = Plants.from_centres(count.plants.centres + 12, 5, names=["weed"])
    checked(saved("field", photographed(count, count.plants)), Plants.join([count.plants, weeds]))
    assert msdetect.report("field", canopy=False)["interval"]["total"] == count.total


@pytest.mark.parametrize("version", [1, 2])
def test_checks_follow_a_renamed_project_but_not_a_replaced_mosaic(tmp_path, monkeypatch, version):
    Path("farm").mkdir()
    monkeypatch.chdir("farm")
    count = as_count(POINTS)
    checked(saved("field", photographed(count, count.plants)), count.plants)
    if version == 1:
        record = json.loads((path := Path("reports/field/check/sample.txt")).read_bytes())
        del record["signature"]
        path.write_text(json.dumps(record | {"scene": ["farm", "field.tif", None, *record["scene"]]}), "ascii")
    monkeypatch.chdir(shutil.copytree(tmp_path / "farm", tmp_path / "renamed"))
    assert msdetect.report("field", canopy=False)["check"]["checked"] == 5

    other = photographed(count, count.plants[::2], soil=(140, 100, 60, 130))
    stale = msdetect.report("field")
    assert (codes(stale)[0], "mean_canopy_m2" in stale) == ("imagery-replaced", False)
    recounted = msdetect.report(saved("field", other), canopy=False)
    assert (recounted["check"], "check-of-other-imagery" in codes(recounted)) == (None, True)
    assert msdetect.report("field", check=5, canopy=False)["check"]["checked"] == 0
    assert sum(patch.is_checked for patch in list_patches("reports/field/check-earlier")) == 5
