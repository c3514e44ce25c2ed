"""Write the starter's graph without its weights. Run it when the detector's layers change, not when weights do."""

import io
import warnings

import torch

from msdetect.core.model import load_model
from msdetect.counting.starter import GRAPH_TEMPLATE
from msdetect.networks.weights import restore


def main() -> None:
    starter, exported = load_model("starter"), io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            restore(starter),
            (torch.zeros(1, len(starter.card.bands), 96, 128),),
            exported,
            export_params=False,
            do_constant_folding=False,  # It would merge each convolution's weights with those of its batch norm.
            input_names=["images"],
            output_names=["output0", "density"],
            dynamic_axes={
                "images": {2: "height", 3: "width"},
                "output0": {2: "anchors"},
                "density": {2: "rows", 3: "columns"},
            },
            opset_version=17,
            dynamo=False,
        )
    GRAPH_TEMPLATE.write_bytes(exported.getvalue())


if __name__ == "__main__":
    main()
