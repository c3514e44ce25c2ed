"""Input past a stated limit is refused without being loaded."""

import subprocess
import sys
import zipfile

import pytest
import rasterio

CAPPED = """
import resource, sys, msdetect
info = msdetect.info
resource.setrlimit(resource.RLIMIT_DATA, (700 << 20,) * 2)
for path in sys.argv[1:]:
    try:
        print("accepted", info(path))
    except msdetect.InputError as error:
        print(error)
"""


def bomb(path, member):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("weights.safetensors", b"")
        with archive.open(member, "w") as file:
            for _ in range(260):
                file.write(bytes(1 << 20))


@pytest.mark.skipif(sys.platform != "linux", reason="the memory cap is Linux's")
def test_each_limit_is_named_under_a_memory_cap(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "1")
    empty = {"dtype": "uint8", "sparse_ok": True, "tiled": True, "blockxsize": 4096, "blockysize": 4096}
    rasterio.open("wide.tif", "w", "GTiff", 300_000, 300_000, 3, bigtiff="yes", **empty).close()
    rasterio.open("bands.tif", "w", "GTiff", 9, 9, 65, **empty).close()
    bomb("a.msd", "card.json")
    bomb("a.kmz", "doc.kml")
    bomb("a.xlsx", "xl/workbook.xml")
    with (tmp_path / "long.csv").open("wb") as file:
        file.truncate(2 << 30)
    bomb("a.zip", "a.shp")
    (tmp_path / "many.csv").write_bytes(b"x,y\n" + b"10,20\n" * 2_000_001)
    (tmp_path / "many.json").write_bytes(b'{"shapes": [' + b'{"points":[[1,2]]},' * 2_000_001 + b"{}]}")
    (tmp_path / "deep.json").write_text("[" * 200_000)
    (tmp_path / "entities.xml").write_text('<!DOCTYPE a [<!ENTITY b "bb"><!ENTITY c "&b;&b;">]><a>&c;</a>')
    causes = {"wide.tif": "50 gigapixels", "bands.tif": "64 bands", "a.msd": "8 MiB", "deep.json": "not valid JSON"}
    causes |= dict.fromkeys(("a.kmz", "a.zip", "a.xlsx", "long.csv"), "256 MB") | {"entities.xml": "not plain"}
    causes |= dict.fromkeys(("many.csv", "many.json"), "the limit is 2,000,000")
    done = subprocess.run([sys.executable, "-c", CAPPED, *causes], capture_output=True, text=True, check=True)
    for (name, cause), message in zip(causes.items(), done.stdout.splitlines(), strict=True):
        assert name in message
        assert cause in message
