"""A whole study, from a case to its files."""

from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from amr.case import Case
from amr.device import start
from amr.errors import InputError
from amr.simulation.grid import grid_of
from amr.simulation.initial import check_initial_state
from amr.study.folder import PAGE, StudyFolder
from amr.study.mechanisms import measure_mechanisms
from amr.study.page import save_page
from amr.study.plan import Options, Plan
from amr.study.results import Results
from amr.study.sweep import Sweep
from amr.study.trial import require_steps
from amr.support.version import VERSION


def conduct(
    case: Case,
    output: Path,
    options: Options,
    *,
    resume: bool = False,
    overwrite: bool = False,
    say: Callable[[str], None] = lambda _: None,
) -> Results:
    """The folder is changed only once the case and the options have been accepted."""
    if not options.sweep and not options.mechanisms:
        raise InputError("--no-sweep leaves nothing to do. Add --mechanisms.")
    require_steps(case)
    plan = Plan(case, options)
    check_initial_state(case)
    device = start(case.compute.device)
    subject = {
        "case": case.with_overrides({"compute.device": None}).to_toml(hashes=True),
        "version": VERSION,
        "device": device.kind,
        "device_name": device.name,
        "field": plan.field,
        "reference_level": options.reference_level,
        "reference_minutes": f"{options.reference_minutes:g}",
    }
    with closing(StudyFolder(output, Results(subject, case.name), resume, overwrite)) as folder:
        results = folder.results
        say(f"Device: {device.kind}, {device.name}")
        if results.runs:
            say(f"Resuming after {len(results.finished())} finished runs.")
        results.status = "unfinished"
        folder.save()
        if options.sweep:
            if case.time.max_steps is not None or case.time.max_minutes is not None:
                say("Every run of the sweep goes to time.end, whatever time.max_steps and time.max_minutes say.")
            if grid_of(case).has_solid:
                say("Each run resolves the solid on its own finest level, so its error includes that of the shape.")
            Sweep(plan, folder, device, say).run()
            folder.save()
        try:
            if options.mechanisms:
                measure_mechanisms(case, folder, options.repeats, say)
        finally:  # a stop during the mechanisms leaves the sweep its page
            if results.recommended:
                save_page(results, output / PAGE)
        results.status = "finished"
        folder.save()
        return results
