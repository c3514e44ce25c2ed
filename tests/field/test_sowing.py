import numpy as np
import pytest
import shapely
from openpyxl import Workbook

from msdetect.core.areas import Areas
from msdetect.core.errors import InputError
from msdetect.core.notes import collect_notes
from msdetect.field.plots import Plots
from msdetect.field.sowing import read_sowing, read_sowing_of_images


def plots_named(*names):
    return Plots(Areas.of([shapely.box(0, 0, 1, 1)] * len(names)), list(names), "plot")


PLOTS = plots_named("007", "A 2", "=1+1")


@pytest.mark.parametrize(
    "text",
    [
        "plot,seeds,variety\n007,120,Alba\nA 2,80,01\n=1+1,1000,C\n",
        "Trial 2026;;\r\n;;\r\nPlot ID;Seeds sown;variety\r\n=1+1;1 000;C\r\n;;\r\n"
        "7;120,0;Alba\r\na  2;80;01\r\nTotal;1200;\r\n",
        'plot,seeds,variety\n007,120,Alba\nA 2,80,01\n=1+1,"1,000",C\n',
        "plot;seeds;variety\n007;120;Alba\nA 2;80;01\n=1+1;1.000;C\n",
        "variety\tPLOT\tSown (n)\nAlba\t7.0\t120\n01\tA 2 \t80\nC\t'=1+1\t1000\n",
    ],
)
def test_tables_as_spreadsheets_save_them(tmp_path, text):
    (tmp_path / "sown.csv").write_text(text, encoding="utf-8-sig", newline="")
    sowing = read_sowing(tmp_path / "sown.csv", PLOTS)
    assert (sowing.seeds.tolist(), sowing.attributes) == ([120, 80, 1000], {"variety": ["Alba", "01", "C"]})


def test_a_table_that_uses_the_plots_other_identifier(tmp_path):
    (tmp_path / "sown.csv").write_text("plot,seeds\n1,10\n2,20\n", encoding="utf-8")
    areas = Areas(PLOTS.areas.shapes[:2], {"plot_id": ["1", "2"], "plot": ["2", "1"]})
    assert read_sowing(tmp_path / "sown.csv", Plots(areas, ["1", "2"], "plot_id")).seeds.tolist() == [20, 10]


def test_a_workbook_that_lacks_a_plot(tmp_path):
    book = Workbook()
    for line in (["Sown in May"], [], ["Plot", "Seeds"], [7, 120.0], ["A 2", 80]):
        book.active.append(line)
    book.save(tmp_path / "sown.xlsx")
    with collect_notes() as notes:
        np.testing.assert_equal(read_sowing(tmp_path / "sown.xlsx", PLOTS).seeds, [120, 80, np.nan])
    assert [(note.code, note.figures["plots"]) for note in notes] == [("plots-without-seeds", "'=1+1'")]


@pytest.mark.parametrize(
    "text",
    [
        "plot,Seeds (per m2),Seeds per plot\nA,7,50\nB,7,60\n",
        "plot,Seeds (g),Seeds/plot\nA,7,50\nB,7,60\n",
        "plot,sown,seeds\nA,01.05.2026,50\nB,2026-05-01,60\n",
        "id,name,seeds\n1,A,50\n2,B,60\n",
        "小区,播种数\nA,50\nB,60\n",
        "试验一\n编号,小区号,播种量（kg/亩）,播种粒数（粒）\n1,A,2,50\n2,B,2,60\n",
    ],
)
def test_the_right_column_among_several(tmp_path, text):
    (tmp_path / "sown.csv").write_text(text, encoding="gbk")
    assert read_sowing(tmp_path / "sown.csv", plots_named("A", "B")).seeds.tolist() == [50, 60]


def test_the_right_sheet_among_several(tmp_path):
    book, path, plots = Workbook(), tmp_path / "sown.xlsx", plots_named("A")
    book.active.append(["Notes", "on this trial"])

    def seeds(active):
        book.active = active
        book.save(path)
        return read_sowing(path, plots).seeds.tolist()

    for year, sown in (("2026", 100), ("2027", 50)):
        sheet = book.create_sheet(year)
        sheet.append(["plot", "seeds"]), sheet.append(["A", sown])
        if year == "2026":
            assert seeds(active=0) == [100]
    with collect_notes() as notes:
        assert seeds(active=2) == [50]
    assert [note.figures["sheets"] for note in notes] == ["'2026', '2027'"]
    with pytest.raises(InputError, match="could be meant: '2026', '2027'"):
        seeds(active=0)


def test_a_table_that_names_images(tmp_path):
    (tmp_path / "sown.csv").write_text("block,photo,seeds\n1,2,1\n2,1.jpg,2\n", encoding="utf-8")
    sowing = read_sowing_of_images(tmp_path / "sown.csv", [tmp_path / "1.jpg", tmp_path / "2.jpg"])
    assert (sowing.seeds.tolist(), sowing.attributes) == ([2, 1], {"block": ["2", "1"]})


@pytest.mark.parametrize(
    ("text", "plots", "message"),
    [
        ("plot,seeds\n7,1\n007,2\n", PLOTS, "line 3: plot '007' is also on line 2"),
        ("plot,seeds\n7,1\n", plots_named("07", "007"), "could be several plots"),
        ("plot,seeds\nx,1\n", PLOTS, "names none of the plots"),
        ("plot,rate\n007,1\n", PLOTS, "no column 'seeds_sown'"),
        ("plot,seeds,transplants\n007,1,2\n", PLOTS, "could be meant: 'seeds', 'transplants'"),
        ("plot,seeds/ha\n007,80000\n", PLOTS, "rates or weights"),
        ("plot,seeds\n007,12.5\n", PLOTS, "not a whole number"),
        ("plot,seeds\n007,120.000\n", PLOTS, "thousands or decimals"),
        ("plot,seeds\n007,many\n", PLOTS, "line 2"),
    ],
)
def test_unclear_tables_are_refused(tmp_path, text, plots, message):
    (tmp_path / "sown.csv").write_text(text, encoding="utf-8")
    with pytest.raises(InputError, match=message):
        read_sowing(tmp_path / "sown.csv", plots)


@pytest.mark.parametrize(
    "text",
    [
        "Parzelle;Körner\nA;50\nB;60\n",
        "Parcela;Sementes\nA;50\nB;60\n",
        "小區,播種數\nA,50\nB,60\n",
        "plot,seeds\n-,per plot\nA,50\nB,60\n",
        "plot,seeds/m2,seeds/plot\nA,7,50\nB,7,60\n",
        "plot_id,plot,seeds\nA,1,50\nB,2,60\n",
    ],
)
def test_headings_in_other_languages_and_layouts(tmp_path, text):
    (tmp_path / "sown.csv").write_text(text, encoding="utf-8")
    assert read_sowing(tmp_path / "sown.csv", plots_named("A", "B")).seeds.tolist() == [50, 60]


@pytest.mark.parametrize(
    "heading", ["Seeds (per square metre)", "Seeds/hectare", "Seeds/foot", "Seeds (x1000)", "seeds\n,per m2"]
)
def test_a_rate_is_not_taken_for_the_number_of_seeds(tmp_path, heading):
    (tmp_path / "sown.csv").write_text(f"plot,{heading}\nA,7\nB,7\n", encoding="utf-8")
    with pytest.raises(InputError, match="holds rates"):
        read_sowing(tmp_path / "sown.csv", plots_named("A", "B"))


def test_a_trait_named_in_every_row_is_not_the_header(tmp_path):
    (tmp_path / "sown.csv").write_text("plot,trait,value\nA,seeds,50\nB,seeds,60\n", encoding="utf-8")
    with pytest.raises(InputError, match="Its columns are plot, trait, value"):
        read_sowing(tmp_path / "sown.csv", plots_named("A", "B"))


@pytest.mark.parametrize(("names", "seeds"), [(["007", "8"], [50, 60]), (["007", "7", "8"], [np.nan, 50, 60])])
def test_an_image_is_found_by_a_number_that_lost_its_zeros(tmp_path, names, seeds):
    (tmp_path / "sown.csv").write_text("plot,seeds\n7,50\n8,60\n", encoding="utf-8")
    images = [tmp_path / f"{name}.jpg" for name in names]
    np.testing.assert_equal(read_sowing_of_images(tmp_path / "sown.csv", images).seeds, seeds)
