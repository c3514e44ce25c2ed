import codecs
from datetime import datetime

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from openpyxl import Workbook, load_workbook

from msdetect.core.errors import InputError
from msdetect.formats import documents
from msdetect.formats.tables import read_table, write_table
from msdetect.labels.plot_values import plot_values

TEXTS = ["007", "=1+1", "<b>", "烟田一", "a,b;c", "@sum", "'=x", "-5", 'say "hi"']


def table_from(tmp_path, text, encoding="utf-8", **options):
    (tmp_path / "t.csv").write_bytes(text.encode(encoding))
    return read_table(tmp_path / "t.csv", **options)


@pytest.mark.parametrize(
    "text",
    [
        "plot,yield\n007,1.5\n8,20\n",
        "PLOT;Yield (t/ha)\r\n007;1,5\r\n8;20\r\n",
        "plot\tyield\n\n007\t1,5\n\t\n8\t20",
        "Trial 3, north side\n\nplot;yield\n007;1,5\n8;20\n",
        "Trial;North\nplot;yield\n007;1,5\n8;20\n",
        "plot,yield\n007,１．５\n8,２０\nTotal,21.5\n",
        "sep=;\nplot;yield;\n007;1.5;\n8;20;\n",
        ' plot , yield \r"007", "1,5"\r8, 20\r',
        ",plot,yield\n,007,1.5\n,plot,yield\n,8,20\n",
    ],
)
def test_tables_as_people_save_them(tmp_path, text):
    table = table_from(tmp_path, text)
    assert table.text("plot") == ["007", "8"]
    assert table.numbers("yield").tolist() == [1.5, 20]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "gbk"])
def test_encodings(tmp_path, encoding):
    names = ["烟田一号试验地", "烟田二号对照地", "云南省玉溪市的小区"]
    assert table_from(tmp_path, "小区,株数\n" + "".join(f"{n},3\n" for n in names), encoding).text("小区") == names


@pytest.mark.parametrize("name", ["Beë Lügü-Baçvîfî", "憾蔡懊河", "é"])
def test_short_utf_8_is_never_taken_for_another_encoding(tmp_path, name):
    assert table_from(tmp_path, f"x,y,label\n1,2,{name}\n3,4,{name}\n").text("label") == [name] * 2


@pytest.mark.parametrize(
    ("name", "encoding"), [("云烟87", "gbk"), ("Blé dur", "cp1252"), ("Пшеница", "cp1251"), ("コシヒカリ", "cp932")]
)
def test_one_word_in_a_windows_encoding(tmp_path, name, encoding):
    assert table_from(tmp_path, f"plot,variety\nA,{name}\nB,K326\n", encoding).text("variety") == [name, "K326"]


def test_semicolons_inside_cells_are_not_separators(tmp_path):
    assert table_from(tmp_path, "plot,place\n1,4.5;6.1\n2,4.6;6.2\n").text("place") == ["4.5;6.1", "4.6;6.2"]


def test_a_table_of_words_keeps_its_first_row_as_header(tmp_path):
    assert table_from(tmp_path, "plot,seed\nA,Alpha\nB,Beta\nC,326\n").columns == {
        "plot": ["A", "B", "C"],
        "seed": ["Alpha", "Beta", "326"],
    }


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1.234,5", "1.234"], [1234.5, 1234]),
        (["1,234.5", "1,234"], [1234.5, 1234]),
        (["1,234", "2,5"], [1.234, 2.5]),
        (["1 234,5", "−2", "1e3"], [1234.5, -2, 1000]),
        (["1.234", "1,234,567"], [1.234, 1234567]),
    ],
)
def test_numbers(tmp_path, cells, values):
    assert table_from(tmp_path, "id;n\n" + "".join(f"a;{cell}\n" for cell in cells)).numbers("n").tolist() == values


@pytest.mark.parametrize(("cell", "cause"), [("1,234", "could be 1234 or 1.234"), ("many", "not a number"), ("", "''")])
def test_a_bad_number_names_its_line(tmp_path, cell, cause):
    with pytest.raises(InputError, match=rf"t.csv, line 4, column n: .*{cause}"):
        table_from(tmp_path, f"id;n\na;1\n\nb;{cell}\n").numbers("n")


def test_blanks_and_missing_columns(tmp_path):
    table = table_from(tmp_path, "id,n\na,NA\nb,\nc,2\n")
    np.testing.assert_equal(table.numbers("n", allow_blank=True), [np.nan, np.nan, 2])
    with pytest.raises(InputError, match=r"no column 'count'\. Its columns are id, n"):
        table.text("count")


def test_unquoted_decimal_commas_are_refused(tmp_path):
    with pytest.raises(InputError, match="line 2: 4 cells under 2 headings"):
        table_from(tmp_path, "x,y\n1,5,2,5\n3,5,4,5\n", expect=["x"])


def test_a_workbook_reads_as_it_shows(tmp_path):
    book = Workbook()
    for row in (["Sowing 2025"], [], ["Plot", "Sown", "Seeds"], [7, datetime(2025, 5, 1), 40.0], ["008", None, 2.5]):
        book.active.append(row)
    book.active["A4"].number_format = "000"
    book.save(tmp_path / "t.xlsx")
    table = read_table(tmp_path / "t.xlsx")
    assert table.columns == {"Plot": ["007", "008"], "Sown": ["2025-05-01", ""], "Seeds": ["40", "2.5"]}
    assert table.lines == [4, 5]


@pytest.mark.parametrize("suffix", [".csv", ".xlsx"])
def test_written_text_stays_text(tmp_path, suffix):
    path = tmp_path / f"t{suffix}"
    write_table(path, {"plot": TEXTS, "n": np.array([np.nan, *range(len(TEXTS) - 1)])})
    assert read_table(path).text("plot") == TEXTS
    np.testing.assert_equal(read_table(path).numbers("n", allow_blank=True)[:3], [np.nan, 0, 1])
    if suffix == ".csv":
        assert path.read_bytes().startswith(codecs.BOM_UTF8)
        assert b"\n'=1+1," in path.read_bytes()
    else:
        assert {cell.data_type for cell in load_workbook(path).active["A"]} == {"s"}


@given(st.lists(st.floats(-1e7, 1e7), min_size=1, max_size=8), st.sampled_from(";\t"))
def test_decimal_commas_give_the_same_numbers(tmp_path_factory, values, separator):
    text = f"id{separator}n\n" + "".join(f"a{separator}{value:.2f}\n".replace(".", ",") for value in values)
    assert table_from(tmp_path_factory.mktemp("t"), text).numbers("n").tolist() == [float(f"{v:.2f}") for v in values]


def test_bad_files_are_refused(tmp_path, monkeypatch):
    (tmp_path / "t.xlsx").write_text("plot,n\n")
    with pytest.raises(InputError, match="not a readable Excel workbook"):
        read_table(tmp_path / "t.xlsx")
    monkeypatch.setattr(documents, "MAX_FILE_BYTES", 3)
    with pytest.raises(InputError, match="the limit is"):
        read_table(tmp_path / "t.xlsx")


def test_names_and_traits_are_one_whatever_their_case_and_spaces(tmp_path):
    (tmp_path / "t.csv").write_text("plot,variety\nP\u00a01,Heinong 84\np  2,heinong\u00a084\n", encoding="utf-8")
    images = [tmp_path / "p 1.jpg", tmp_path / "p 2.jpg"]
    assert plot_values(tmp_path / "t.csv", "variety", images) == dict.fromkeys(images, "Heinong 84")
