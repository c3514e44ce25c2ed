"""The only module that imports ultralytics. It takes the network and its loss, and undoes the patches."""

import cv2
import numpy as np
import torch
from PIL import Image

from msdetect.core.offline import offline_import

__all__ = ["DetectionModel", "get_cfg", "v8DetectionLoss", "yaml_model_load"]

_PATCHED = ((Image, "open"), (torch, "save"), (cv2, "imread"), (cv2, "imwrite"), (cv2, "imshow"))
_originals = [getattr(module, name) for module, name in _PATCHED]
_torch_threads, _opencv_threads = torch.get_num_threads(), cv2.getNumThreads()

with offline_import(), np.printoptions():
    from ultralytics.cfg import get_cfg
    from ultralytics.nn.tasks import DetectionModel, yaml_model_load
    from ultralytics.utils.loss import v8DetectionLoss

for (_module, _name), _original in zip(_PATCHED, _originals):
    setattr(_module, _name, _original)
torch.set_printoptions(profile="default")
torch.set_num_threads(_torch_threads)
cv2.setNumThreads(_opencv_threads)
