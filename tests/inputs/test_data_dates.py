"""Series whose rows have dates and times."""

from datetime import datetime
from pathlib import Path

import pytest
from inputs import TANK, load, saved, series_of, tank

from amr.errors import InputError

# Each has 23:30 on 31 January 2024, then midnight, then 13:00.
FORMS = {
    "ISO": "time,level\n2024-01-31T23:30:00,0.5\n2024-02-01T00:00:00,-2\n2024-02-01T13:00:00.0,3\n",
    "zones": "2024-01-31T23:30Z,0.5\n2024-02-01T01:00+01:00,-2\n2024-02-01 07:30:00-0530,3\n",
    "two columns": "Date;Time;Level\r\n31.01.2024;23:30;0,5\r\n31.01.2024;24:00;-2\r\n01.02.2024;13:00;3\r\n;;\r\n",
    "quoted": '"Date","Time","h"\n"31/01/2024","23:30","0.5"\n"01/02/2024","00:00","-2"\n"01/02/2024","13:00","3"\n',
    "American": "1/31/2024 11:30 PM,0.5\n2/1/2024 12:00 AM,-2\n2/1/2024 1:00 PM,3\n",
    "short years": "1/31/24 23:30,0.5\n2/1/24 0:00,-2\n2/1/24 13:00,3\n",
    "spaces": "Gauge 5, from 2024-01-31\ndate time h\n2024/01/31 23:30 0.5\n2024/02/01 00:00 -2\n2024/02/01 13:00 3\n",
    "month names": "31-Jan-2024 23:30\t0.5\n01-FEB-2024\t-2\n1-Feb-2024 13:00\t3\n",
    "month first": '"Jan 31, 2024 23:30",0.5\n"Feb 1, 2024 00:00",-2\n"Feb 1, 2024 13:00",3\n',
    "newest first": "2024-02-01 13:00,3,ok\n2024-02-01 00:00,-2,ok\n2024-01-31 23:30,0.5,ok\n",
    "pandas": ",time,h\n0,2024-01-31 23:30:00,0.5\n1,2024-02-01 00:00:00,-2\n2,2024-02-01 13:00:00,3\n",
    "agency": "# retrieved 2024-03-01 10:00\nagency\tsite\tdatetime\ttz\tvalue\tcode\n5s\t15s\t20d\t6s\t14n\t10s\n"
    + "".join(
        f"USGS\t01646500\t2024-{time}\tEST\t{value}\tP\n"
        for time, value in (("01-31 23:30", 0.5), ("02-01 00:00", -2), ("02-01 13:00", 3))
    ),
}
EXPECTED = [0, 1800, 48600], [0.5, -2, 3]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read(text, **options):
    return tank(saved(Path("gauge.csv"), text), **options)


@pytest.mark.parametrize("form", FORMS)
def test_dates_read_the_same_however_they_were_saved(form):
    case = read(FORMS[form])
    assert series_of(case) == EXPECTED and case.time.start.replace(tzinfo=None) == datetime(2024, 1, 31, 23, 30)


def test_a_format_settles_what_the_dates_leave_open(recorded):
    text = "01/02/2024,1\n01/03/2024,2\n"
    with pytest.raises(InputError, match='Add date_format = "%d/%m/%Y" or date_format = "%m/%d/%Y"'):
        read(text)
    assert [series_of(read(text, date_format=form))[0][1] / 86400 for form in ("%d/%m/%Y", "%m/%d/%Y")] == [29, 1]
    recorded(read(text, date_format="%d/%m/%Y"))
    assert series_of(read("202401312330,0.5\n202402010000,-2\n202402011300,3\n", date_format="%Y%m%d%H%M")) == EXPECTED
    buoy = "#YY MM DD hh mm T HEIGHT\n2024 01 31 23 30 1 0.5\n2024 02 01 00 00 1 -2\n2024 02 01 13 00 1 3\n"
    assert series_of(read(buoy, date_format="%Y %m %d %H %M", column=7)) == EXPECTED


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("2024-02-30 00:00,1\n2024-03-01 00:00,1", '"2024-02-30 00:00" on line 2'),
        ("2024-O2-01 00:00,1\n2024-03-01 00:00,1\n2024-03-02 00:00,1", "no date in column 1 of line 2"),
        ("2024-02-01 00:00,1\n#####,1\n2024-03-02 00:00,1", "line 3"),
        ("2024-02-01 00:00,\n2024-03-01 00:00,1\n2024-03-02 00:00,1", "no value on line 2"),
        ("2024-02-01 00:00,1\n2024-03-01 00:00,Ice", '"Ice" on line 3'),
        ("2024-02-01 00:00,1\n2024-02-01 25:00,1", "on line 3"),
        ("2024-02-01 00:00,1\n2024-02-01 01:00,1\n2024-02-01 02:00,1,5", "If commas mark decimals"),
        ("2024-02-01 00:00,1\n2024-02-01 02:00,2\n2024-02-01 01:00,3", "on line 4.*Times must rise"),
        ("2024-02-01 00:00Z,1\n2024-02-01 01:00,1", "zone on line 2, but none on line 3"),
        ("2024-03-10 01:45,EST,1\n2024-03-10 03:00,EDT,1", 'from EST to "EDT" on line 3'),
        ("2024-02-01,1,06:00\n2024-02-02,1,07:00", "06:00 apart from its date"),
        ("2024-02-01,2024-02-02,1\n2024-02-02,2024-02-03,1", "time_column = 1"),
    ],
)
def test_a_faulty_dated_series_names_its_line_and_cause(rows, message):
    with pytest.raises(InputError, match=message):
        read(f"time,level\n{rows}\n")


def test_time_start_is_zero_for_every_series(recorded):
    changes = {
        "boundary.x_lower.surface.file": saved(Path("tide.csv"), FORMS["zones"]),
        "equations.rain.file": saved(Path("rain.csv"), "time,rain (mm/h)\n2024-02-01 00:00,1\n2024-02-01 01:00,2\n"),
    }
    with pytest.raises(InputError, match=r"Say which moment is t = 0, as time\.start"):
        load(TANK, changes)
    with pytest.raises(InputError, match=r"time\.start has none"):
        load(TANK + "time.start = 2024-02-01", changes)
    case = load(TANK + "time.start = 2024-02-01T00:00:00+01:00", changes)
    assert series_of(case)[0][0] == 1800 and case.equations.rain.times.tolist() == [0, 3600]
    assert "1e-3 / 3600" in case.warnings[0]
    recorded(case)
    assert "start =" not in read("0,1\n1,2\n").to_toml()
