import numpy as np
import pytest

import msdetect
from msdetect.core.lengths import Length
from msdetect.counting.job_scale import shared_scales, with_plant_size, with_shared_scale
from msdetect.counting.scale import Trials
from msdetect.counting.starter import starter_for
from tests.rasters import dotted, write_raster

LADDER = 2 ** np.arange(-4, 2, 0.5)


def peaked(scale, merit=0.5, width=0.7):
    return Trials(LADDER, merit * np.exp(-((np.log(LADDER / scale) / width) ** 2) / 2))


def test_like_scenes_share_their_median_and_a_clearly_different_one_keeps_its_own():
    like = [peaked(scale) for scale in (0.42, 0.5, 0.6)]
    assert shared_scales(like) == pytest.approx([0.5], rel=0.03)
    assert shared_scales([peaked(0.125), *like]) == pytest.approx([0.5, 0.125], rel=0.03)


@pytest.mark.parametrize(
    "odd", [peaked(2, merit=0.2), peaked(0.25, width=2), peaked(0.07)], ids=["bare", "indifferent", "far"]
)
def test_weak_evidence_does_not_give_a_scene_its_own_scale(odd):
    assert shared_scales([odd, peaked(0.5), peaked(0.5)]) == pytest.approx([0.5])


def test_the_starter_finds_one_scale_for_each_size_of_plant():
    fields = [dotted(seed, 26 * r, 18 * r, spacing=3.6 * r, radius=r)[0] for seed, r in enumerate((8, 9, 32))]
    scenes = [msdetect.open_scene(data.transpose(1, 2, 0)) for data in fields]
    scales = with_shared_scale(starter_for(scenes[0].bands), scenes, {}).card.scales
    small, like, large = (scales[scene.signature] for scene in scenes)
    assert small == like
    assert 2.5 < small / large < 5.5


def test_a_plant_size_overrules_the_search(tmp_path):
    data, starter = dotted(0)[0], starter_for(("R", "G", "B"))
    mapped, plain = (msdetect.open_scene(write_raster(tmp_path / f"{p}.tif", data, pixel=p)) for p in (0.02, None))
    trained = starter.with_changes(plant_pixels=(16, 16), typical_score=0.8)
    for scene, size in ((mapped, "80cm"), (mapped, 0.8), (plain, "40px")):
        card = with_plant_size(trained, [scene], Length.parse(size, "--plant-size")).card
        assert card.scales == {scene.signature: pytest.approx(16 / 40, rel=0.01)}
    for scene, size, cause in (
        (plain, "30cm", "georeference"),
        (mapped, "1mm", "0.05 pixels"),
        (mapped, "big", "length"),
    ):
        with pytest.raises(msdetect.InputError, match=cause):
            msdetect.count_scene(scene, plant_size=size)


def test_the_starter_counts_plants_of_a_given_size():
    data, points = dotted(0, 600, 450, spacing=50, radius=14)
    assert msdetect.count_scene(data.transpose(1, 2, 0), plant_size="28px").total == pytest.approx(len(points), rel=0.1)
