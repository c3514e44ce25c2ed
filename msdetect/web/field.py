"""A field as the page knows it: a scene or a folder of scenes, its stored state, and its running jobs."""

import threading
import time
from collections.abc import Mapping
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path
from typing import Any

from msdetect.core.count import Count
from msdetect.core.errors import InputError
from msdetect.core.files import fingerprint, unused
from msdetect.imagery.scene import Scene
from msdetect.labels.patches import file_stem
from msdetect.options.count import CountOptions
from msdetect.options.report import ReportOptions
from msdetect.web.band_names import checked_bands
from msdetect.web.field_state import FieldState, Settings
from msdetect.web.jobs import Job
from msdetect.web.project import ServedProject, run_name
from msdetect.web.results import TRIAL, kept_count, model_of, results_of
from msdetect.web.schemas import Box, checked_options

_CHANGING_A_COUNT = ("model", "boundary", "plots", "classes", "plant_size", "pixel_size")


class Field:
    """Hold its `lock` to read or change it."""

    def __init__(self, project: ServedProject, name: str) -> None:
        self.project, self.lock = project, threading.RLock()
        file = state_file(project, name)
        self.state = FieldState.read(file) if file.is_file() else FieldState(name=name)
        self.jobs: dict[str, Job] = {}  # By kind.
        self.reply: Future[None] | None = None  # The assistant's latest.
        self.changed_at: float | None = None  # Until the steps have been looked at again.
        self._stored = self.state.as_json()

    @property
    def name(self) -> str:
        return self.state.name

    @property
    def settings(self) -> Settings:
        return self.state.settings

    @property
    def is_answering(self) -> bool:
        return self.reply is not None and not self.reply.done()

    @property
    def path(self) -> Path:
        return self.project.path(self.name)

    @property
    def title(self) -> str:
        """Starts the names of its files."""
        return file_stem(self.path.name if self.path.is_dir() else self.path.stem)

    @property
    def members(self) -> list[str]:
        """The scenes of a folder that holds several. It is empty for a field that is one scene."""
        return self.project.members(self.name)

    @property
    def scene(self) -> Scene:
        """The field's own, or the first in its folder."""
        return self.project.scene(next(iter(self.members), self.name), self.settings.source_bands)

    @property
    def result(self) -> str | None:
        """The count to show: the one that was chosen, or else the newest. A replaced mosaic's counts are not its."""
        if self.members:
            return None
        counts = results_of(self.project, self.scene)
        chosen = [one for one in counts if one["result"] == self.state.result]
        return next((one["result"] for one in chosen or counts if chosen or not one["trial"]), None)

    def count(self) -> Count:
        """That count, with every correction so far."""
        if result := self.result:
            return kept_count(self.project, self.project.path(result))
        raise InputError("This image has no count yet. Count it first.")

    @property
    def model(self) -> str:
        """The one that was chosen; or else its count's, the newest trained model that fits, or "auto"."""
        if self.settings.model:
            return self.settings.model
        if self.result and (own := model_of(self.project, self.count())) != "starter":
            return own
        for name, card in self.project.model_cards().items():
            with suppress(InputError):
                if not card.is_auto and self.scene.resolve(card.bands):
                    return name
        return "auto"

    def change_settings(self, changes: Mapping[str, Any]) -> None:
        """Nothing changes unless all the values can be used. None restores a default."""
        values = {name: value for name, value in (dict(self.settings) | dict(changes)).items() if value is not None}
        settings = Settings.model_validate(values)
        changed = Settings.model_construct(**{name: values[name] for name in changes if name in values})
        for options in (CountOptions, ReportOptions):
            checked_options(self.project, changed.model_copy(update={"row_spacing": None}), options)
        if changed.source_bands:
            settings.source_bands = checked_bands(changed.source_bands)
            self.project.scene(next(iter(self.members), self.name), settings.source_bands)
        is_outdated = any(getattr(settings, name) != getattr(self.settings, name) for name in _CHANGING_A_COUNT)
        self.state.settings = settings
        if is_outdated and not self.state.run and self._can_count_again():
            self.ask_for_count()
        self.try_again()
        self.note_change()

    def _can_count_again(self) -> bool:
        """A count whose model is not in the project stays, until another model is chosen."""
        if not self.result:
            return False
        name = self.count().model.get("name")
        return bool(self.settings.model) or name == Path(model_of(self.project, self.count())).name

    def try_again(self) -> None:
        """Make the steps that failed or were cancelled due again."""
        for kind in self.state.failures:
            self.state.finished.pop(kind, None)
        self.state.failures.clear()

    def note_change(self) -> None:
        self.changed_at = time.monotonic()

    def ask_for_count(self, area: Box | None = None) -> None:
        """Count into a new folder, and from now on again whenever the settings change. `area` makes it a trial."""
        counts = self.project.counts  # A folder's report is called after the folder of its counts.
        run = unused(counts / self.title) if self.members else counts / (run_name() + TRIAL * bool(area))
        self.state.run, self.state.area, self.state.ground = self.project.name(run), area, None
        self.try_again()

    def use_model(self, name: str) -> None:
        """Choose a model, and count the whole field with it."""
        self.settings.model = name
        if not self.state.run or self.state.area:
            self.ask_for_count()

    def save(self) -> None:
        if (text := self.state.as_json()) != self._stored:
            self.state.write(state_file(self.project, self.name))
            self._stored = text


def state_file(project: ServedProject, name: str) -> Path:
    return project.field_states / f"{fingerprint(name)}.json"
