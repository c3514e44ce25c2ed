import os
import subprocess
from pathlib import Path

import pytest
import shapely

from msdetect.formats.vectors import read_features, write_features
from msdetect.reporting.layer_styles import add_styles

SYSTEM_PYTHON = Path("/usr/bin/python3")  # Where Debian's python3-qgis is installed.
IN_QGIS = """
import os
from qgis.core import QgsApplication, QgsVectorLayer
application = QgsApplication([], False)
application.initQgis()
replant, plots = QgsVectorLayer("replant.gpkg"), QgsVectorLayer("plots.gpkg")
print(replant.renderer().symbol().color().name(), plots.labeling().settings().fieldName, flush=True)
os._exit(0)
"""


@pytest.fixture
def styled(tmp_path):
    write_features(tmp_path / "replant.gpkg", shapely.points([(1, 2), (3, 4)]), {"gap": [1, 2]}, "EPSG:32648")
    write_features(tmp_path / "plots.gpkg", shapely.box([0], 0, 5, 5), {"plot": ["A"]}, "EPSG:32648")
    add_styles(tmp_path)
    return tmp_path


def test_a_styled_layer_reads_back_unchanged(styled):
    assert read_features(styled / "replant.gpkg").attributes == {"gap": ["1", "2"]}


def test_qgis_opens_layers_with_their_colours_and_labels(styled):
    if not SYSTEM_PYTHON.exists() or subprocess.run([SYSTEM_PYTHON, "-c", "import qgis"], check=False).returncode:
        pytest.skip("needs QGIS's Python bindings")
    environment = os.environ | {"QT_QPA_PLATFORM": "offscreen", "HOME": str(styled)}
    done = subprocess.run([SYSTEM_PYTHON, "-c", IN_QGIS], cwd=styled, env=environment, capture_output=True, check=True)
    assert done.stdout.split() == [b"#e61e1e", b"plot"]
