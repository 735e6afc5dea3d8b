"""amr plot and amr export with chosen columns, measurements, overlays and projections."""

import shlex
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from synthetic import gas_frame, ramp

from amr.analysis import Snapshot
from amr.analysis.plots import figure
from amr.storage import snapshot_name, write_frame
from amr.storage.folder import CASE_HEADING

CASE = """
equations.kind = "euler"
mesh.cells = [8, 8, 8]
[output]
integrals = { total_cold = "density * (temperature < 1)", blocks_7 = "density", fix_it = "1" }
units = { length = "m", time = "s", mass = "kg", total_cold = "t", "b.c" = "g/s" }
"""
TABLES = {
    "history": "step,time,dt,blocks_0,blocks_1,total_density,total_energy,fix_density,total_cold,blocks_7,fix_it\n"
    "0,0,0,4,0,10,20,0,5,1,0\n1,2,2,4,8,11,23,0,7,2,0\n",
    "gauges": "time,a.density,a.pressure,Pier (N).density,Pier (N).pressure,_$\\c$.density,_$\\c$.pressure\n"
    "0,1,2,3,4,5,6\n2,7,8,9,10,11,12\n",
    "sections": "time,dt,b.c,weir\n0,1,2,3\n2,4,5,6\n",
}


@pytest.fixture
def amr(cli, monkeypatch):
    """Calls a command in a folder that holds `run`, and gives the panels of its picture by their labels."""
    Path("run").mkdir()
    write_frame(Path("run", snapshot_name("gas", 0)), gas_frame(3))
    Path("run/case.toml").write_text(CASE_HEADING.format(name="gas") + CASE)
    for name, text in TABLES.items():
        Path(f"run/{name}.csv").write_text(text)
    saved, save = [], figure.save
    monkeypatch.setattr(figure, "save", lambda ax, path: saved.append(ax) or save(ax, path))

    def call(command, status=0, table=None):
        if table is not None:
            Path("seen.csv").write_bytes(table if isinstance(table, bytes) else table.encode())
        printed = cli(status, *shlex.split(command), *["--measured", "seen.csv"] * bool(table))
        axes = saved.pop().figure.axes if saved else []
        panels = {" ".join(ax.get_ylabel().split()): [line.get_ydata().tolist() for line in ax.lines] for ax in axes}
        key = [text.get_text() for ax in axes if ax.get_legend() for text in ax.get_legend().get_texts()]
        return SimpleNamespace(out=printed.out, err=printed.err, axes=axes, panels=panels, key=key)

    return call


def test_history_gives_each_integral_a_panel_whatever_it_is_called(amr):
    plot = amr("plot run --history")
    assert list(plot.panels.items())[1:] == [
        ("blocks", [[4, 4], [0, 8]]),
        ("change in total density [kg]", [[0, 1]]),
        ("change in total energy [kg m²/s²]", [[0, 3]]),
        ("total cold [t]", [[5, 7]]),
        ("blocks 7 [kg]", [[1, 2]]),
        ("fix it", [[0, 0]]),
    ]
    assert (plot.axes[0].get_ylabel(), plot.axes[-1].get_xlabel(), plot.key) == ("dt [s]", "time [s]", ["0", "1"])


def test_columns_come_in_the_order_given_and_totals_can_be_absolute(amr):
    plot = amr("plot run --history -f total_cold -f density -f blocks_1 --absolute")
    expected = [("total cold [t]", [[5, 7]]), ("total density [kg]", [[10, 11]]), ("blocks", [[0, 8]])]
    assert (list(plot.panels.items()), plot.key) == (expected, ["1"])


def test_gauges_and_fields_can_be_chosen_and_keep_their_colours(amr):
    plot = amr(r"plot run --gauge '_$\c$' --gauge a -f pressure")
    assert (plot.panels, plot.key) == ({"pressure [kg/(m s²)]": [[6, 12], [2, 8]]}, [r"_$\c$", "a"])
    plot = amr("plot run --gauges -f density -f 'Pier (N).pressure'")
    assert plot.panels["pressure [kg/(m s²)]"] == [[4, 10]]
    assert plot.axes[1].lines[0].get_color() == plot.axes[0].lines[1].get_color() == "C1"


@pytest.mark.parametrize("command", ["run --sections", "run/sections.csv"])
def test_sections_share_a_panel_if_they_share_a_unit(amr, command):
    plot = amr(f"plot {command}")
    assert list(plot.panels.values()) == [[[1, 4], [3, 6]], [[2, 5]]]
    assert [label.split()[-1] for label in plot.panels] == ["[kg/s]", "[g/s]"]
    assert (plot.key, plot.out) == (["dt", "b.c", "weir"], "Wrote run_sections.png\n")
    assert list(amr(f"plot {command} -f weir").panels.values()) == [[[3, 6]]]


def test_a_long_table_keeps_its_spikes(amr):
    rows = np.column_stack([np.arange(100_000), np.zeros(100_000)])
    rows[54_321, 1] = 9
    np.savetxt("run/gauges.csv", rows, "%d", ",", header="time,a.density", comments="")
    time, values = amr("plot run --gauges").axes[0].lines[0].get_xydata().T
    assert len(time) < 10_000
    assert time[values == 9].tolist() == [54_321]


@pytest.mark.parametrize(
    "table",
    [
        "time,Pier (N).density,a.density,a.pressure\n0.5,3.5,1.5,0\n1.5,,2.5,0\n",
        "Survey of 3 May\r\nTime (sec);Pier (N) [kg/m³];A\r\n0,5;3,5;1,5\r\n1,5;-9999;2,5\r\n".encode("utf-8-sig"),
        "a\tt\tPier (N)\n1.5\t0.5\t3.5\n2.5\t1.5\tNaN\n".encode("utf-16"),
        ",time,a,Pier (N),note\n,s,kg/m3,kg/m3,\n0,0.5,1.5,3.5,calm\n1,1.5,2.5,,windy\n",
    ],
)
def test_measurements_lie_over_their_curves_in_their_colours(amr, table):
    plot = amr("plot run --gauge a --gauge 'Pier (N)' -f density", table=table)
    lines = plot.axes[0].lines
    assert [line.get_xydata().tolist() for line in lines[1::2]] == [[[0.5, 1.5], [1.5, 2.5]], [[0.5, 3.5]]]
    assert [line.get_color() for line in lines] == ["C0", "C0", "C1", "C1"]
    assert (lines[1].get_linestyle(), lines[1].get_marker(), plot.key[-1]) == ("None", "o", "measured")


def test_a_decimal_mark_that_is_in_doubt_can_be_given(amr):
    command, table = "plot run -f a.density --gauges", "time;a\n1;1,234\n"
    assert amr(command, 2, table).err.endswith('Add --decimal "," or --decimal ".".\n')
    assert list(amr(f"{command} --decimal ,", table=table).panels.values()) == [[[1, 7], [1.234]]]


def test_a_measured_total_is_shifted_as_its_curve_is(amr):
    table = "time,density,fix_it (l)\n1,10.5,3\n"
    assert list(amr("plot run --history -f density", table=table).panels.values()) == [[[0, 1], [0.5]]]
    plot = amr("plot run --history -f density -f fix_it --absolute", table=table)
    assert (list(plot.panels.values()), plot.key) == ([[[10, 11], [10.5]], [[0, 0], [3]]], ["measured, in l"])


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("0,1\n1,2\n", "no titles"),
        ("when,a.density\n0,1\n", "no column titled time"),
        ("time,a.densty\n0,1\n", "column 2, which names nothing in gauges.csv. Did you mean a.density?"),
        ("time,a\n0,1\n", "may mean a.density or a.pressure"),
        ("time,Pier (N).density\n0,1\n", "no values for a curve that is shown"),
        ("time (min),a.density\n0,1\n", "gives time in min, and the run in s"),
        ("time,a.density [g/cm^3]\n0,1\n", "gives a.density in g/cm^3, and the run in kg/m^3"),
        ("time,a.density\n0,1\n,2\n", "no time on line 3"),
        ("time,a.density\n0,1\n1,####\n", "on line 3"),
        ("time,a.density,flag,a.pressure\n0,1,good,2\n", "Move columns of text to the end"),
    ],
)
def test_measurements_that_do_not_fit_are_refused(amr, table, message):
    (line,) = amr("plot run --gauge a", 2, table).err.splitlines()
    assert line.startswith("seen.csv ")
    assert message in line


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--history -f total_cld", "Did you mean total_cold?"),
        ("--history -f cold", "no field 'cold'"),
        ("--gauge pier", "no gauge 'pier'. Did you mean Pier (N)?"),
        ("--gauges -f a", "give --gauge a"),
        ("--gauge a -f 'Pier (N).density'", "none of the gauges"),
        ("--sections -f wier", "no section 'wier'. Did you mean weir?"),
        ("--history --gauge a", "--gauge does not apply to history.csv"),
        ("--history --sections", "not both"),
        ("--history --arrows", "--arrows does not apply"),
        ("--history --contours 0", "--contours does not apply"),
        ("--gauges --project z", "--project does not apply"),
        ("--gauges -o a.gif", "makes no film"),
        ("--gauges --measured none.csv", "none.csv cannot be read"),
        ("--gauges --decimal ,", "--decimal needs --measured"),
        ("--absolute", "--absolute needs"),
        ("--measured seen.csv -o a.gif", "--measured needs"),
        ("--contours 3 --contour-values 1,2", "the one or the other"),
        ("--contour-values 1:2", "0.5,1,2"),
    ],
)
def test_options_that_do_not_go_together_are_refused_by_name(amr, options, message):
    (line,) = amr(f"plot run {options}", 2).err.splitlines()
    assert message in line
    assert [path.name for path in Path().iterdir()] == ["run"]


def test_a_pictures_name_tells_its_projection_and_its_expression(amr, monkeypatch):
    assert amr("plot run --project x --reduce max --contour-values 20").out.endswith("0000_density_max_x.png\n")
    field = "pressure / max(velocity_x, 1)^1.4"
    monkeypatch.setattr(Snapshot, "require", lambda self, *_: self.source.formulas.update({field: lambda q: q["mach"]}))
    plot = amr(f"plot run -f '{field}'")
    assert plot.out.endswith("0000_pressure_over_max_velocity_x_1_pow_1.4.png\n")
    assert plot.axes[0].images[-1].colorbar.ax.get_ylabel() == field


def test_a_projection_is_exported_under_its_own_name(amr):
    amr("export run --project y --level 0 -f density -o a.npz")
    arrays = dict(np.load("a.npz"))
    assert list(arrays) == ["time", "x", "z", "integral_y(density)"]
    np.testing.assert_allclose(arrays["integral_y(density)"], 1.4 * ramp(arrays["x"][:, None], 1.2, arrays["z"]))
    amr("export run --project z --weight pressure -f density -o a.csv")
    assert Path("a.csv").read_text().startswith('x,y,"mean_z(density, weight pressure)"\n')
    assert "a slice or a projection" in amr("export run --project z --slice y=1 -o b.npz", 2).err
