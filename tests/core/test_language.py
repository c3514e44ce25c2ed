import re

import numpy as np
import pytest
import shapely

import msdetect
from msdetect.core.errors import InputError, explained, listed
from msdetect.core.language import options_in, translate
from msdetect.core.notes import collect_notes
from msdetect.field.layout import plot_grid
from msdetect.formats.tables import read_table
from msdetect.formats.vectors import read_areas, write_features
from msdetect.options.count import CountOptions
from tests.rasters import write_raster
from tools.list_messages import needed, read_catalogue, unused
from tools.point_patterns import as_count

# Names with full stops, with braces, and like msdetect's own phrases and options.
NAMES = ["east", "St. Mary no. 2", "Counting {0} --old_1", "row spacing", "东区"]
TERMINAL = re.compile(r"(?<!\w)(--[a-z]|-o\b)|`(msdetect|labelme|label|train|count)\b|pip install|MSDETECT_")
CHINESE = re.compile("[\u4e00-\u9fff]")
ENGLISH_WORDS = re.compile(r"\b(the|is|has|of|and|it|not|give|check)\b", re.IGNORECASE)


@pytest.fixture(scope="module")
def templates():
    return needed()


def test_every_message_has_a_translation(templates):
    catalogue = read_catalogue("zh")
    lacking = {sentence: file for sentence, file in templates.items() if sentence not in catalogue}
    assert not lacking, "Add these to msdetect/core/messages/zh.json."


@pytest.mark.parametrize("name", ["zh", "page"])
def test_catalogues_hold_nothing_unused(name):
    assert unused(read_catalogue(name)) == []


@pytest.mark.parametrize("name", ["zh", "page"])
def test_entries_keep_every_field(name):
    for english, template in read_catalogue(name).items():
        fields = sorted(int(number) for number in re.findall(r"\{(\d)(?::words)?\}", template))
        assert fields == list(range(english.count("{}"))), english
        assert template.count("{") == len(fields), english


def test_translations_are_chinese_and_name_the_same_options():
    for english, chinese in read_catalogue("zh").items():
        assert CHINESE.search(chinese), english
        assert " " not in english or set(options_in(chinese)) == set(options_in(english)), english


@pytest.mark.parametrize("name", ["east.tif", "St. Mary no. 2.tif"])
def test_each_sentence_gets_its_own_translation(name):
    """An entry that is too general would take sentences from the others."""
    for english, chinese in read_catalogue("zh").items():
        fields = [f"{number}{name}" for number in range(english.count("{}"))]
        assert translate(english.format(*fields), "zh") == chinese.replace(":words", "").format(*fields)


@pytest.mark.parametrize("language", ["en", "zh"])
def test_no_sentence_sends_the_page_to_a_terminal(templates, language):
    for template in templates:
        sentence = template.replace("--{}", "--seed").replace("{}", "7")
        shown = translate(f"There is not enough memory. {sentence}", language, in_page=True)
        assert not TERMINAL.search(shown), template


def missing_image(folder, name):
    msdetect.open_scene(folder / f"{name}.tif")


def damaged_image(folder, name):
    (folder / f"{name}.tif").write_bytes(b"II*\0 cut short")
    msdetect.open_scene(folder / f"{name}.tif")


def unnamed_bands(folder, name):
    msdetect.open_scene(write_raster(folder / f"{name}.tif", np.ones((7, 8, 8), np.uint16)))


def too_few_band_names(folder, name):
    msdetect.open_scene(write_raster(folder / f"{name}.tif", np.ones((7, 8, 8), np.uint16)), source_bands="R,G")


def missing_model(folder, name):
    msdetect.load_model(folder / f"{name}.msd")


def word_in_a_table(folder, name):
    (folder / "sown.csv").write_text(f"plot,seeds\n1,{name}\n", "utf-8")
    read_table(folder / "sown.csv").numbers("seeds")


def points_as_plots(folder, name):
    write_features(folder / f"{name}.geojson", shapely.points([[1, 2]]), {}, None)
    read_areas(folder / f"{name}.geojson")


def empty_result(folder, name):
    (folder / name).mkdir()
    msdetect.read_count(folder / name)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize(
    ("mistake", "cause", "remedy"),
    [
        (missing_image, "does not exist", "请检查名称"),
        (damaged_image, "truncated or damaged", "请重新复制"),
        (unnamed_bands, "without known names", "请填写波段顺序"),
        (too_few_band_names, "7 bands, but you named 2", "请按顺序填写"),
        (missing_model, "There is no model", "请选择其他模型"),
        (word_in_a_table, "is not a number", "请改正"),
        (points_as_plots, "holds no polygons", "画成多边形"),
        (empty_result, "holds no readable", "请先对田块计数"),
    ],
)
def test_real_errors_keep_their_names_cause_and_remedy(tmp_path, name, mistake, cause, remedy):
    with pytest.raises(InputError) as raised:
        mistake(tmp_path, name)
    message = str(raised.value)
    assert translate(message, "en") == message
    english, chinese = (translate(message, language, in_page=True) for language in ("en", "zh"))
    assert cause in english and remedy in chinese
    assert name in english and name in chinese
    assert not TERMINAL.search((english + chinese).replace(name, ""))
    assert not ENGLISH_WORDS.search(chinese.replace(str(tmp_path), ""))


@pytest.mark.parametrize(
    ("mistake", "english", "chinese"),
    [
        (
            lambda: CountOptions("a.tif", conf=7),
            "Confidence threshold cannot be 7. Give a number from 0.001 to 1.",
            "置信度阈值 不能为 7。请填写 0.001 至 1 之间的数字。",
        ),
        (
            lambda: plot_grid(np.array([[0, 0], [9, 0], [9, 9], [0, 9]]), None, 0, 3),
            "A trial cannot have 0 rows of 3 columns.",
            "试验区不能是 0 排 3 列。",
        ),
    ],
)
def test_errors_about_settings_name_them_in_words(mistake, english, chinese):
    with pytest.raises(InputError) as raised:
        mistake()
    assert translate(str(raised.value), "en", in_page=True).startswith(english)
    assert translate(str(raised.value), "zh", in_page=True).startswith(chinese)


def test_real_notes_are_translated():
    with collect_notes() as notes:
        msdetect.find_stand(as_count(np.random.default_rng(0).uniform(0, 10, (60, 2))))
    assert notes
    for note in notes:
        assert not re.search("[a-z]{2}", translate(note, "zh", in_page=True))


def test_a_long_list_keeps_its_names():
    note = f"Plots {listed(['pixel size', 'No. 2', *'abcde'])} overlap others."
    assert translate(note, "zh") == "小区 'pixel size', 'No. 2', 'a', 'b', 'c' 及另外 2 个 与其他小区重叠。"


def test_words_of_other_programs_stay_as_they_are():
    message = explained(OSError("The disk is full. It was fine before"))
    assert translate(message, "zh") == "The disk is full. It was fine before. 请检查路径、写入权限和磁盘剩余空间。"


def test_a_cause_that_names_a_command_is_kept_without_it():
    message = "`msdetect stack --force` stopped. Run `msdetect info`. Free some space."
    assert translate(message, "en", in_page=True) == "msdetect stopped. Free some space."


@pytest.mark.parametrize("text", ["", "a. " * 20_000 + "b"], ids=["empty", "long"])
def test_text_that_is_no_message_is_unchanged(text):
    assert translate(text, "zh", in_page=True) == text
