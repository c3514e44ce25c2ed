"""Networks on the CPU, through OpenVINO and without torch."""

import io
import platform
import queue
import zlib
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from msdetect.core.cells import STRIDE, WINDOW
from msdetect.core.errors import InputError
from msdetect.core.files import atomic, cache_folder, fingerprint
from msdetect.core.model import GRAPH, INT8_GRAPH, INT8_WEIGHTS, WITH_ATTENTION, Card, Model
from msdetect.core.offline import offline_import
from msdetect.core.parallel import cores
from msdetect.counting.boxes import candidates, counted, lowest_score, suppress_overlaps
from msdetect.counting.detections import Detections

with offline_import():
    import openvino


class OpenVinoRuntime:
    """One single-threaded stream a core: for small networks that beats sharing each tile among the cores.

    Those with attention get one stream, since their tiles are few and take much memory.
    """

    batch = 1

    def __init__(self, model: Model) -> None:
        self.workers = 1 if model.card.arch in WITH_ATTENTION else cores()
        self._compiled, self._is_int8 = _compile(model, self.workers), _uses_int8(model)
        self._idle: queue.LifoQueue[Any] = queue.LifoQueue()
        for _ in range(self.workers):
            self._idle.put(self._compiled.create_infer_request())
        self._check(model)  # Also since OpenVINO's binding deadlocks if two threads are the first to hand it an array.

    def _check(self, model: Model) -> None:
        card, cells = model.card, WINDOW // STRIDE
        try:
            (outputs,) = self.infer([np.zeros((len(card.bands), WINDOW, WINDOW), np.uint8)])
        except RuntimeError as error:
            raise _damaged(model) from error
        first, *rest = (output.shape for output in outputs)
        if card.is_detector:
            fits = first[:-1] == (4 + len(card.classes),) and rest in ([], [(1, cells, cells)])
        else:
            fits = first == (1, 1, 1) and rest == [(len(card.task_classes),)] * bool(card.task_classes)
        if not fits or not all(np.isfinite(output).all() for output in outputs):
            raise _damaged(model)

    def infer(self, images: Sequence[np.ndarray]) -> list[list[np.ndarray]]:
        request = self._idle.get()
        try:
            return [[out[0] for out in request.infer(image[None], share_inputs=True).values()] for image in images]
        finally:
            self._idle.put(request)

    def detect(self, images: Sequence[np.ndarray], card: Card) -> list[Detections]:
        gain = card.int8_gain if self._is_int8 else 1
        return [
            counted(suppress_overlaps(candidates(output, lowest_score(card, gain)), card.iou), density, card, gain)
            for output, *density in self.infer(images)
        ]


def _compile(model: Model, streams: int) -> Any:
    core = openvino.Core()
    settings = {"NUM_STREAMS": streams, "INFERENCE_NUM_THREADS": cores(), "ENABLE_CPU_PINNING": False}
    if GRAPH not in model.parts:
        raise InputError(f"{model.name} holds weights but no graph. Add one with `msdetect convert`.")
    key = fingerprint(model.id, settings, openvino.__version__, core.get_property("CPU", "FULL_DEVICE_NAME"))
    cached = cache_folder("compiled") / f"{key}.blob"
    with suppress(OSError, RuntimeError):
        with cached.open("rb") as file:
            checksum, stored = file.read(4), file.read()
        if checksum == _checksum(stored):  # OpenVINO may crash on a damaged blob.
            return core.import_model(stored, "CPU", settings)
    try:
        compiled = core.compile_model(_taking_bytes(read_graph(model)), "CPU", settings)
    except RuntimeError as error:
        raise _damaged(model) from error
    blob = io.BytesIO()
    compiled.export_model(blob)
    with suppress(OSError), atomic(cached) as unfinished:  # A full or read-only cache only costs time.
        unfinished.write_bytes(_checksum(blob.getvalue()) + blob.getvalue())
    return compiled


def _damaged(model: Model) -> InputError:
    return InputError(f"The graph in {model.name} is damaged, or does not fit its card. Copy or train it again.")


def _checksum(content: bytes) -> bytes:
    return zlib.crc32(content).to_bytes(4)


def _uses_int8(model: Model) -> bool:
    """On Arm, OpenVINO simulates 8-bit integers in floating point, which is slower than the exact graph."""
    return {INT8_GRAPH, INT8_WEIGHTS} <= model.parts.keys() and not platform.machine().lower().startswith(
        ("arm", "aarch")
    )


def read_graph(model: Model) -> Any:
    if _uses_int8(model):
        return openvino.Core().read_model(model.parts[INT8_GRAPH], model.parts[INT8_WEIGHTS])
    return openvino.Core().read_model(checked_onnx(model))


def checked_onnx(model: Model) -> bytes:
    """The ONNX graph, unless it names other files, which OpenVINO would read from the current folder."""
    import onnx
    from google.protobuf.message import DecodeError, Message

    graph, name = model.parts[GRAPH], model.name
    try:
        pending = [onnx.load_model_from_string(graph)]
    except DecodeError as error:
        raise _damaged(model) from error
    while pending:
        message = pending.pop()
        if isinstance(message, onnx.TensorProto) and (message.data_location or message.external_data):
            raise InputError(f"The graph in {name} reads other files, so it is refused. Ask for a whole model.")
        for field, value in message.ListFields():
            if field.message_type is not None:
                pending.extend([value] if isinstance(value, Message) else value)
    return graph


def _taking_bytes(graph: Any) -> Any:
    steps = openvino.preprocess.PrePostProcessor(graph)
    steps.input().tensor().set_element_type(openvino.Type.u8)
    steps.input().preprocess().convert_element_type(openvino.Type.f32).scale(255.0)
    return steps.build()
