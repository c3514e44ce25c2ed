"""Everything that the page shows of one field and that is not in its results. It is stored in the project."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, Field, ValidationError

from msdetect.core.errors import InputError
from msdetect.core.files import atomic
from msdetect.web.project import is_plain_name
from msdetect.web.schemas import Box, CountFields, ReportFields, Turn


def _plain(name: str) -> str:
    if not is_plain_name(name):
        raise ValueError("not a path in the project")
    return name


InProject = Annotated[str, AfterValidator(_plain)]  # A project may come from someone else, and these are written to.


class Settings(CountFields, ReportFields):
    """The options of the field's count and report, and a few that only the page has."""

    row_spacing: float | None = Field(None, gt=0)
    plant_spacing: float | None = Field(None, gt=0)
    spacing_unit: Literal["m", "px"] = "m"
    manual: int | None = Field(None, ge=0, le=10**12, description="A manual count of the same ground.")
    earlier: str | None = Field(None, description="A count of the same field on an earlier date.")
    draft_plots: str | None = Field(None, description="Plots that are shown, and not yet used.")
    learns: bool = Field(True, description="Retrain and count again after every few corrections.")


class StoredTurn(Turn):
    content: str = ""
    notice: str | None = None  # Why a reply is not whole.


class FieldState(BaseModel):
    """Files are named by their paths in the project."""

    format_version: Literal[1] = 1
    name: str
    settings: Settings = Field(default_factory=Settings)
    page: dict[str, Any] = {}  # What is typed, drawn and in view. Only the page reads it.
    run: InProject | None = None  # The folder whose count is kept in step with the settings.
    area: Box | None = None  # Makes that count a trial.
    ground: str | None = None  # A digest of the scenes, boundary and plots of that count.
    result: InProject | None = None  # The count that is shown.
    report: InProject | None = None
    corrected_model: InProject | None = None
    unlearnt: int = 0  # Corrections since the model last learnt from them.
    finished: dict[str, str] = {}  # For each kind of job, a digest of the inputs of the last one that ended,
    outcomes: dict[str, Any] = {}  # its result,
    failures: dict[str, str] = {}  # or why it has none.
    patches: list[str] = []  # In the order of their numbers,
    checks: list[str] = []  # and the same for those of the error bar.
    chat: list[StoredTurn] = []

    @classmethod
    def read(cls, file: Path) -> "FieldState":
        try:
            return cls.model_validate_json(file.read_bytes())
        except ValidationError as error:
            raise InputError(
                f"The settings in {file} are damaged, or from a newer msdetect. Restore the file, or move it away."
            ) from error

    def as_json(self) -> str:
        settings = self.settings.model_dump(exclude_defaults=True)
        return self.model_dump_json(exclude={"settings": set(Settings.model_fields) - set(settings)})

    def write(self, file: Path) -> None:
        with atomic(file) as draft:
            draft.write_text(self.as_json(), encoding="utf-8")

    def with_renamed(self, old: str, new: str) -> "FieldState":
        """The state after a file or folder was renamed."""

        def renamed(value: Any) -> Any:
            if isinstance(value, dict):
                return {key: renamed(item) for key, item in value.items()}
            if isinstance(value, list):
                return [renamed(item) for item in value]
            return new + value[len(old) :] if is_within(value, old) else value

        return FieldState.model_validate(renamed(self.model_dump(mode="json")))

    def forget(self, deleted: str) -> None:
        """Stop using a file or folder."""
        for name, value in self.settings:
            if is_within(value, deleted):
                setattr(self.settings, name, None)
                self.run = None if name == "model" else self.run
        if is_within(self.result, deleted):
            self.result = self.run = None


def is_within(name: object, place: str) -> bool:
    """Whether it names that file or folder of the project, or something in that folder."""
    return isinstance(name, str) and (name == place or name.startswith(f"{place}/"))
