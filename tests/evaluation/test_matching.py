import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from msdetect.core.plants import Plants
from msdetect.evaluation.figures import count_figures, detection_figures
from msdetect.evaluation.matching import IOUS, match_boxes
from msdetect.evaluation.ranking import judge
from msdetect.evaluation.scenes import Matched, Overlaps, Score


def crowded_scene(rng, plants, names):
    centres, sizes = rng.uniform(0, 300, (plants, 2)), rng.uniform(15, 40, (plants, 2))
    classes = rng.integers(len(names), size=plants)
    seen = rng.integers(plants, size=plants + 30) if plants else np.empty(0, int)
    found = Plants.from_centres(
        centres[seen] + rng.normal(0, 2, (len(seen), 2)),
        sizes[seen] * rng.uniform(0.8, 1.2, (len(seen), 2)),
        scores=rng.random(len(seen)).round(2),
        classes=np.where(rng.random(len(seen)) < 0.9, classes[seen], 0),
        names=names,
    )
    stray = Plants.from_centres(rng.uniform(0, 300, (9, 2)), 25, scores=rng.random(9), names=names)
    return Plants.join([found, stray]), Plants.from_centres(centres, sizes, classes=classes, names=names)


def as_coco(scenes, names):
    entries = [
        {"image_id": image, "category_id": int(kind), "bbox": [*box[:2], *size], "area": size.prod(), "score": score}
        for image, plants in enumerate(scenes)
        for box, size, kind, score in zip(plants.boxes, plants.sizes, plants.classes, plants.scores)
    ]
    coco = COCO()
    coco.dataset = {
        "images": [{"id": image} for image in range(len(scenes))],
        "categories": [{"id": kind} for kind in range(len(names))],
        "annotations": [entry | {"id": number, "iscrowd": 0} for number, entry in enumerate(entries, 1)],
    }
    coco.createIndex()
    return coco


@pytest.mark.parametrize(("seed", "names"), [(0, ("a",)), (1, ("a",)), (2, ("a", "b", "c"))])
def test_map_is_that_of_pycocotools_without_its_cap(seed, names):
    rng = np.random.default_rng(seed)
    scenes = [crowded_scene(rng, plants, names) for plants in (150, 0, 40)]
    scores = []
    for found, truth in scenes:
        labels = match_boxes(found, truth)
        overlaps = Overlaps(found, labels >= 0, (labels >= 0).sum() / len(IOUS))
        scores.append(Score(len(truth), len(found), Matched(found, truth, labels[0], overlaps)))
    ours = detection_figures(scores)

    found, truth = (as_coco(side, names) for side in zip(*scenes))
    theirs = COCOeval(truth, found, "bbox")
    theirs.params.maxDets, theirs.params.areaRng = [10_000], [[0, 1e10]]
    theirs.evaluate()
    theirs.accumulate()
    assert 0.2 < ours["map50"] < 0.9
    assert ours["map50"] == pytest.approx(theirs.eval["precision"][0].mean(), abs=1e-9)
    assert ours["map50_95"] == pytest.approx(theirs.eval["precision"].mean(), abs=1e-9)
    if len(names) == 1:
        assert ours["recall50_95"] == pytest.approx(theirs.eval["recall"].mean(), abs=1e-9)


def test_the_forms_of_r2_differ_for_a_biased_count():
    figures = count_figures([20, 30, 40], [10, 20, 30])
    assert (figures["r2"], figures["r2_pearson"], figures["r2_paper"]) == pytest.approx((-0.5, 1, 2.5))


def test_verdicts_agree_with_tukeys_test():
    from scipy.stats import tukey_hsd

    samples = [[2.0, 2.4, 2.2], [2.3, 2.6, 2.5], [3.9, 3.4, 3.6]]
    noise, verdicts = judge(samples, lower_is_better=True)
    interval = tukey_hsd(*samples).confidence_interval()
    assert noise == pytest.approx((interval.high - interval.low)[0, 1] / 2)
    assert verdicts == ["best", "within noise", "worse"]
    assert judge(samples, lower_is_better=False)[1] == ["worse", "worse", "best"]


def test_one_seed_proves_nothing():
    assert judge([[1.0], [9.0]], lower_is_better=True) == (None, ["best", "one seed: cannot tell"])
