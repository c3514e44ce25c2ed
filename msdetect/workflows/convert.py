"""`msdetect convert`: ultralytics checkpoints in and out, and ONNX out."""

from pathlib import Path
from typing import Any

from msdetect.core.bands import band_set
from msdetect.core.errors import InputError
from msdetect.core.files import PathLike, atomic, refuse_to_replace
from msdetect.core.model import GRAPH, Model, load_model, write_model
from msdetect.labels.dataset import find_labelled
from msdetect.options.convert import ConvertOptions
from msdetect.workflows.running import workflow


@workflow(ConvertOptions)
def convert(options: ConvertOptions) -> dict[str, Any]:
    """Convert a model between ultralytics' `.pt`, msdetect's `.msd` and `.onnx`, by the files' suffixes.

    Returns the new file's path as `model`, with the keys of its card.
    """
    output = Path(options.output)
    suffix = output.suffix.lower()
    if suffix not in (".msd", ".pt", ".onnx"):
        raise InputError(f"{output} must end in .msd, .pt or .onnx.")
    if output.resolve() == Path(options.source).resolve():
        raise InputError(f"{output} is the input itself. Give -o another name.")
    if options.deepness and suffix != ".onnx":
        raise InputError("Deepness reads only ONNX. Give -o a name that ends in .onnx.")
    refuse_to_replace(output, options.force)
    labelled = find_labelled([options.val], options.source_bands, options.classes) if options.val else None
    model = _read(options.source, band_set(options.bands) if options.bands else None, options.image_size)
    if labelled:
        from msdetect.training.tuning import tune

        model = tune(model, labelled)
    if suffix == ".msd":
        write_model(model, output)
    else:
        with atomic(output) as unfinished:
            write = _write_checkpoint if suffix == ".pt" else _write_for_deepness if options.deepness else _write_onnx
            write(model, unfinished)
    return {"model": str(output), **model.card.model_dump(mode="json")}


def _read(source: PathLike, bands: tuple[str, ...] | None, image_size: int | None) -> Model:
    from msdetect.networks.export import rebuilt

    if Path(source).suffix.lower() == ".pt":
        from msdetect.networks.checkpoints import read_checkpoint

        model = read_checkpoint(Path(source), bands, image_size)
    else:
        model = load_model(source)
    card = model.card.with_changes(bands=bands or model.card.bands)
    if card.bands != model.card.bands:
        card = card.with_changes(validation=None)  # Its figures were for other bands.
    return model if card == model.card and GRAPH in model.parts else rebuilt(model, card, model.name)


def _write_checkpoint(model: Model, path: Path) -> None:
    from msdetect.networks.checkpoints import write_checkpoint

    if not model.card.is_detector:
        raise InputError(f"{model.name} is a regressor, which ultralytics cannot run. Convert it to .onnx instead.")
    write_checkpoint(model, path)


def _write_for_deepness(model: Model, path: Path) -> None:
    from msdetect.networks.deepness import deepness_graph

    path.write_bytes(deepness_graph(model))


def _write_onnx(model: Model, path: Path) -> None:
    import onnx

    from msdetect.counting.openvino_runtime import checked_onnx

    graph = onnx.load_model_from_string(checked_onnx(model))
    onnx.helper.set_model_props(graph, {"msdetect_card": model.card.model_dump_json()})
    path.write_bytes(graph.SerializeToString())
