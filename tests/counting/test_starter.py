import subprocess
import sys

import numpy as np
import pytest

from msdetect.counting.openvino_runtime import OpenVinoRuntime
from msdetect.counting.starter import starter_for
from msdetect.counting.torch_runtime import TorchRuntime
from msdetect.networks.weights import restore
from tests.rasters import dotted


def test_the_filled_template_computes_what_the_network_does():
    starter, image = starter_for(("R", "G", "B", "NIR")), dotted(0, 192, 128)[0][[0, 1, 2, 1]]
    ((boxes, density),) = OpenVinoRuntime(starter).infer([image])
    ((exact_boxes, exact_density),) = TorchRuntime(restore(starter)).infer([image])
    assert exact_boxes[4].max() > 0.3
    assert np.abs(boxes[4] - exact_boxes[4]).max() < 0.05  # A CPU may compute in bfloat16.
    assert density.sum() == pytest.approx(exact_density.sum(), rel=0.03)


def test_the_first_count_with_the_starter_needs_no_torch(tmp_path, monkeypatch):
    monkeypatch.setenv("MSDETECT_CACHE", str(tmp_path))
    data, points = dotted(0, 300, 200)
    np.save(tmp_path / "field.npy", data.transpose(1, 2, 0))
    count = "msdetect.count_scene(numpy.load('field.npy')).total"
    program = f"import sys, msdetect, numpy; print({count}, 'torch' in sys.modules)"
    total, has_torch = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, text=True).split()
    assert (float(total), has_torch) == (pytest.approx(len(points), rel=0.1), "False")
