"""Tables of time and value, however they were saved."""

import gzip

import pytest
from flows import water
from hypothesis import given, settings
from hypothesis import strategies as st

from amr.case import parse_case
from amr.case.cautions import CaseWarning
from amr.errors import InputError

TANK = """
equations.kind = "shallow_water"
mesh = { lower = 0, upper = 1, cells = 8 }
initial.surface = 1
time.end = 1
"""
CLEAN = "0 0.125\n600 -0.25\n1200.5 1250.75\n"


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("series") / "wave.txt"

    def series(content, **options):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        case = parse_case(TANK, overrides={"boundary.x_lower.surface": {"file": path, **options}})
        return case.boundary.sides[0][0][0].fields["surface"]

    return series


FORMS = {
    "titles": f"Gauge 5\nRecorded in 2011 at 20 Hz\n\ntime (s)   surface (m)\n{CLEAN}",
    "numbered title": f"Gauge 5\n{CLEAN}",
    "comments": "# t h\n0 0.125 # start\n% more\n600 -0.25\n\n1200.5 1250.75",
    "commas": CLEAN.replace(" ", ", "),
    "tabs and CRLF": CLEAN.replace(" ", "\t").replace("\n", "\r\n"),
    "tabs and spaces": CLEAN.replace(" ", "\t", 1),
    "semicolons and decimal commas": "Zeit;Höhe\n" + CLEAN.replace(" ", ";").replace(".", ","),
    "spaces and decimal commas": CLEAN.replace(".", ","),
    "quoted decimal commas": '"0","0,125"\n"600","-0,25"\n"1200,5","1250,75"\n',
    "thousands": "0;0,125\n600;-0,25\n1.200,5;1 250,75\n",
    "empty rows and columns": ",,\n,0,0.125,\n,,,\n,600,-0.25,\n,1200.5,1250.75,\n",
    "notes": "time,surface,note\n0,0.125,checked\n600,-0.25,\n1200.5,1250.75,gauge replaced\n",
    "time last": "surface,time (s)\n0.125,0\n-0.25,600\n1250.75,1200.5\n",
    "newest first": "".join(CLEAN.splitlines(keepends=True)[::-1]),
    "joined files": "t h\n0 0.125\n600 -0.25\nt h\n600 -0.25\n1200.5 1250.75\n",
    "Fortran": "0.0D+00 1.25D-01\n6.0d2 -.25\n1200.5 1.25075E3\n",
    "typeset minus": CLEAN.replace("-", "\u2212"),
    "utf-16": CLEAN.encode("utf-16"),
    "windows-1252": f"durée hauteur\n{CLEAN}".encode("cp1252"),
    "gzip": gzip.compress(CLEAN.encode(), mtime=0),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_series_reads_the_same_however_it_was_saved(read, form):
    series = read(FORMS[form])
    assert (series.times.tolist(), series.values.tolist()) == ([0, 600, 1200.5], [0.125, -0.25, 1250.75])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("t h\n0 1\n\n2 1\n1 1\n", "time 1 on line 5, after 2. Times must rise"),
        ("0 1\n1 1\n1 2\n", "For a jump"),
        ("0 1\n", "two or more"),
        ("0,1\n1,\n2,1\n", "no value on line 2"),
        ("0 1\n1 -9999\n2 1\n", "no value on line 2"),
        ("t,h\n,1\n1,1\n2,1\n", "no time on line 2"),
        ("t h\nO.0 1\n1 1\n2 1\n", '"O.0" on line 2'),
        ("0\n1 1\n2 1\n", "1 column on line 1, but 2 on line 2"),
        ("0 1\n1 1e999\n", '"1e999" on line 2'),
        ("0,1\n1,2,5\n", "3 columns on line 2, but 2 on line 1. If commas mark decimals"),
        ("0 1 2\n1 1 2\n", "as in column = 3"),
        ("0;0,5\n1;0.5\n", "use one throughout"),
        ("0\t1\n1,200\t2\n", "1,200 on line 2, where the mark may stand for decimals or thousands"),
        ("0;1\n1.200;2\n", "1.200 on line 2, where the mark may stand for decimals or thousands"),
        ("time,h\n05:46,1\n05:47,2\n", "on line 2, which is not a number. Write times as"),
        ("2011-03-11,1,5\n2011-03-12,2,5\n", "as in column = 3"),
    ],
)
def test_a_faulty_or_ambiguous_series_names_its_line_and_cause(read, text, message):
    with pytest.raises(InputError, match=r"boundary.x_lower.surface cannot use .*wave.txt") as caught:
        read(text)
    assert message in str(caught.value)


def test_options_settle_what_is_ambiguous(read):
    assert [read("0;1\n1,200;2\n", decimal=mark).times[1] for mark in ",."] == [1.2, 1200]
    assert read("0 1 2\n1 3 4\n", column=3, scale="1/100").values.tolist() == [0.02, 0.04]


def test_a_fault_far_into_a_long_file_has_the_right_line(read):
    with pytest.raises(InputError, match='"x" on line 60002'):
        read("t h\n" + "".join(f"{n} 0.5\n" for n in range(60_000)) + "60000 x\n")


def test_a_series_is_linear_and_holds_its_ends_but_rain_stops(read):
    series = read("0.5 2\n1.5 4\n")
    assert series.evaluate(t=[0, 1, 2], x=0).tolist() == [2, 3, 4]
    rain = parse_case(TANK, overrides={"equations.rain.file": series.path}).equations.coefficients["rain"]
    assert rain.evaluate(t=[0, 1, 2]).tolist() == [0, 3, 0]


def test_a_series_that_misses_the_run_gets_a_warning(read):
    with pytest.warns(CaseWarning, match="misses the run"):
        read("1299822360 0\n1299822420 1\n")


def test_a_hydrograph_that_ends_in_full_flow_gets_a_warning(tmp_path):
    (tmp_path / "river.csv").write_text("0,1\n5,2\n")
    boundary = {"x_lower": {"discharge": {"file": str(tmp_path / "river.csv")}}, "x_upper": "outlet"}
    parse_case(water([16], {"bed": 0, "depth": 1}, 5, boundary=boundary))
    with pytest.warns(CaseWarning, match="ends at t = 5, still at 2, and the run at 8"):
        parse_case(water([16], {"bed": 0, "depth": 1}, 8, boundary=boundary))


def test_laboratory_series_read_to_their_published_peaks(read, reference_data):
    wave = read((reference_data / "monai" / "Benchmark_2_input.txt").read_bytes())
    assert (len(wave.times), wave.times[-1], wave.times[wave.values.argmax()]) == (451, 22.5, 12.25)
    assert wave.evaluate(t=[12.25, 20.4]).tolist() == pytest.approx([0.01619, -0.01151], abs=1e-5)
    gauge = read((reference_data / "monai" / "output_ch5-7-9.txt").read_bytes(), column=4, scale=0.01)
    assert (len(gauge.times), gauge.evaluate(t=16.85)) == (3992, pytest.approx(0.04535))


PIECES = [*'012-.,;\t \n\n\n"#e', "1 2\n", "3,4\n", "1,000", "nan", "t", "ncols 1\n", "nrows 2\n"]


@pytest.mark.filterwarnings("ignore::amr.case.cautions.CaseWarning")
@settings(derandomize=True, database=None, deadline=None, max_examples=300)
@given(st.lists(st.sampled_from(PIECES), max_size=20).map("".join))
def test_any_text_is_a_rising_series_or_is_refused_in_our_words(read, text):
    try:
        times = read(text).times
    except InputError as error:
        assert str(error).partition(": it ")[2].startswith(("has ", "is ", "gives "))
    else:
        assert (times[1:] > times[:-1]).all()
