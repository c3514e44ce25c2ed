"""Commands in random order, among a user's edits, renames and replaced imagery."""

import json
import random
import shutil
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
import rasterio
import shapely

import msdetect
from msdetect.formats.vectors import read_features, write_features
from msdetect.labels.dataset import NoLabels, find_labelled
from tests.rasters import dotted, write_raster

HALVES = {None: (0, 240), "west": (0, 120), "east": (120, 240)}


class Farm:
    """Does things to a project, and keeps its own account of what must then be true."""

    def __init__(self, root, model, seed):
        self.root, self.rng, self.fields = root, random.Random(seed), iter(range(100 * seed, 10**6))
        self.truth, self.counted, self.checked, self.precious = {}, {}, set(), set()
        self.edited_fields, self.is_stack_of_other_bands = set(), False
        (root / "models").mkdir(parents=True)
        shutil.copy(model, root / "models")
        for name in ("west", "east"):
            (root / f"{name}.geojson").write_text(
                shapely.to_geojson(shapely.box(HALVES[name][0], 0, HALVES[name][1], 180))
            )
        self.scenes = {name: self.fly(name) for name in ("may/result.tif", "june/result.tif")}
        self.fly_bands()

    def fly(self, name):
        """New imagery of the same size and place. Returns the field's number."""
        field = next(self.fields)
        data, self.truth[field] = dotted(field, 240, 180)
        write_raster(self.root / name, data)
        return field

    def fly_bands(self):
        data = dotted(next(self.fields), 240, 180)[0]
        write_raster(self.root / "flight/result.tif", data)
        write_raster(self.root / "flight/result_NIR.tif", data[1:2].astype("uint16") * 200)

    def any_scene(self):
        return self.rng.choice(sorted(self.scenes))

    def keep(self, path):
        self.precious.add(path.read_bytes())

    def count(self):
        name, half = self.any_scene(), self.rng.choice(list(HALVES))
        boundary = half and self.root / f"{half}.geojson"
        (result,) = msdetect.count(self.root / name, boundary=boundary, project=self.root)["scenes"]
        folder, field = Path(result["folder"]).relative_to(self.root), self.scenes[name]
        x = self.truth[field][:, 0]
        deleted = msdetect.read_count(self.root / folder).by_hand.removed
        assert result["count"] + deleted == ((x > HALVES[half][0]) & (x < HALVES[half][1])).sum()
        earlier = self.counted.get(folder)
        if earlier and earlier["field"] == field:
            assert (half, result["count"] <= earlier["count"]) == (earlier["half"], True)
        assert deleted == 0 or field in self.edited_fields
        self.counted[folder] = {"field": field, "half": half, "count": result["count"], "scene": name}

    def report(self):
        if self.counted:
            folder, expected = self.rng.choice(sorted(self.counted.items()))
            result = msdetect.report(self.root / folder, project=self.root)
            is_stale = self.scenes.get(expected["scene"], expected["field"]) != expected["field"]
            assert result["count"] <= expected["count"]
            assert result["count"] == expected["count"] or expected["field"] in self.edited_fields
            assert not is_stale or any("changed" in note or "replaced" in note for note in result["notes"])

    def stack(self):
        target = self.root / "RGN.tif"
        if target.exists() and self.is_stack_of_other_bands:
            self.keep(target)
        with suppress(msdetect.InputError):
            result = msdetect.stack(self.root / "flight", bands="RGN", align=False, project=self.root)
            with rasterio.open(result["path"]) as stack, rasterio.open(self.root / "flight/result.tif") as colour:
                assert np.corrcoef(stack.read(2).ravel(), colour.read(2).ravel())[0, 1] > 0.99
            self.is_stack_of_other_bands &= Path(result["path"]) != target

    def label_and_check(self):
        name = self.any_scene()
        for patch in msdetect.label(self.root / name, patches=1, project=self.root)["patches"]:
            path = Path(patch["path"]).with_suffix(".json")
            document = json.loads(path.read_bytes())
            document["flags"]["accepted"] = True
            path.write_text(json.dumps(document))
            self.keep(path)
            self.checked.add(self.scenes[name])

    def read_labels(self):
        """What `train` would learn from: the checked patches of the imagery that is there now, and no others."""
        found = []
        with suppress(NoLabels):
            found = find_labelled([self.root])
        fields = [self.scenes[item.scene.path.resolve().relative_to(self.root).as_posix()] for item in found]
        assert set(fields) == self.checked & set(self.scenes.values())

    def edit_an_output(self):
        outputs = [p for kind in ("counts", "reports") for p in sorted(self.root.glob(f"{kind}/*/*.*"))]
        if editable := [path for path in outputs if path.suffix in (".csv", ".html", ".jpg", ".kml")]:
            path = self.rng.choice(editable)
            self.precious.discard(path.read_bytes())
            path.write_bytes(path.read_bytes() + f"\n{self.rng.random()}".encode())
            self.keep(path)

    def delete_a_plant_in_qgis(self):
        if self.counted:
            folder, expected = self.rng.choice(sorted(self.counted.items()))
            path = self.root / folder / "plants.gpkg"
            self.precious.discard(path.read_bytes())
            layer = read_features(path)
            layer = layer[np.arange(1, len(layer))]
            write_features(path, layer.shapes, layer.attributes, layer.crs)
            self.keep(path)
            expected["count"] -= 1
            self.edited_fields.add(expected["field"])

    def add_a_file(self):
        folder = self.rng.choice(
            [self.root, *sorted(self.root.glob("counts/*/")), *sorted(self.root.glob("reports/*/"))]
        )
        (path := folder / f"notes {self.rng.random()}.doc").write_text(path.name)
        self.keep(path)

    def replace_imagery(self):
        name = self.any_scene()
        self.scenes[name] = self.fly(name)

    def replace_bands(self):
        self.fly_bands()
        self.is_stack_of_other_bands = (self.root / "RGN.tif").exists()

    def rename_imagery(self):
        name = self.any_scene()
        new = f"{Path(name).parent}/field{next(self.fields)}.tif"
        (self.root / name).rename(self.root / new)
        self.scenes[new] = self.scenes.pop(name)

    def rename_project(self):
        self.root = self.root.rename(self.root.with_name(f"farm {next(self.fields)}"))

    def check_that_nothing_is_lost(self):
        assert self.precious <= {path.read_bytes() for path in self.root.rglob("*") if path.is_file()}


COMMANDS = [Farm.count] * 5 + [Farm.report, Farm.stack, Farm.label_and_check, Farm.read_labels] * 2
EDITS = [Farm.edit_an_output, Farm.delete_a_plant_in_qgis, Farm.replace_imagery] * 2
EDITS += [Farm.add_a_file, Farm.replace_bands, Farm.rename_imagery, Farm.rename_project]


@pytest.mark.parametrize("seed", range(4))
def test_no_file_of_the_users_is_lost_and_no_stale_result_used(model, tmp_path, seed):
    farm = Farm(tmp_path.resolve() / "farm", model, seed)
    for _ in range(45):
        step = farm.rng.choice(COMMANDS + EDITS)
        print(step.__name__)
        step(farm)
        farm.check_that_nothing_is_lost()
