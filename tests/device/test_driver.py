"""What is said and done when NVIDIA's driver is missing, old or failing. The driver here is a stand-in."""

import ctypes
from types import SimpleNamespace

import pytest

import amr
from amr.cli.progress import Display
from amr.device import cuda, runtime, start

Result = pytest.importorskip("cuda.bindings.driver").CUresult


@pytest.fixture
def driver(monkeypatch):
    """Sets the driver's version and its answer to cuInit. No device that is running is disturbed."""

    def install(version, status=Result.CUDA_SUCCESS):
        def tell_version(pointer):
            ctypes.cast(pointer, ctypes.POINTER(ctypes.c_int))[0] = version

        monkeypatch.setattr(cuda, "library", lambda: SimpleNamespace(cuDriverGetVersion=tell_version))
        monkeypatch.setattr(cuda, "driver", lambda: SimpleNamespace(CUresult=Result, cuInit=lambda _: (status,)))

    monkeypatch.setattr(runtime, "started", {})
    return install


def assert_refused_or_passed_over(capsys, *words):
    with pytest.raises(amr.InputError, match="--device cpu") as refusal:
        start("cuda")
    device = start("auto")
    Display(chosen_by_us=True).compiling(device)
    assert device.kind == "cpu"
    for said in (str(refusal.value), capsys.readouterr().out):
        assert all(word in said for word in words), said
        assert ("o GPU was found" in said) == ("o GPU was found" in words)


@pytest.mark.parametrize(
    ("version", "status", "words"),
    [
        (13000, Result.CUDA_ERROR_NO_DEVICE, ["o GPU was found"]),
        (13000, Result.CUDA_ERROR_SYSTEM_DRIVER_MISMATCH, ["SYSTEM_DRIVER_MISMATCH in cuInit"]),
        (13000, Result.CUDA_ERROR_OUT_OF_MEMORY, ["OUT_OF_MEMORY", "memory is full"]),
        (13000, Result.CUDA_ERROR_NOT_INITIALIZED, ["NOT_INITIALIZED", "spawn"]),
        (11080, Result.CUDA_SUCCESS, ["CUDA 11.8", "Update it"]),
    ],
)
def test_the_drivers_reason_is_given(driver, capsys, version, status, words):
    driver(version, status)
    assert_refused_or_passed_over(capsys, *words)


@pytest.mark.usefixtures("driver")
def test_a_missing_driver_is_named(monkeypatch, capsys):
    monkeypatch.setattr(cuda, "library", lambda: ctypes.CDLL("libabsent.so.1"))
    assert_refused_or_passed_over(capsys, "o GPU was found", "no NVIDIA driver")


def test_a_card_too_full_to_start_on_is_passed_over(driver, monkeypatch, capsys):
    driver(13000)
    full = SimpleNamespace(CUresult=Result, cuCtxSetCurrent=lambda _: (Result.CUDA_ERROR_OUT_OF_MEMORY,))
    monkeypatch.setattr(cuda, "driver", lambda: full)
    monkeypatch.setattr(cuda, "find_card", lambda: cuda.Card("T4", None, 7, 40, 1024, 65536, 65536, 65536))
    assert_refused_or_passed_over(capsys, "T4 could not be started", "OUT_OF_MEMORY", "memory is full")


def test_events_are_timed_with_a_function_that_drivers_before_12_8_have(monkeypatch):
    def elapsed(milliseconds, earlier, later):
        ctypes.cast(milliseconds, ctypes.POINTER(ctypes.c_float))[0] = later.value - earlier.value
        return 0

    handles = iter([1000, 1250])
    monkeypatch.setattr(cuda, "library", lambda: SimpleNamespace(cuEventElapsedTime=elapsed))
    monkeypatch.setattr(cuda, "call", lambda name, _: {"cuEventCreate": next(handles)}[name])
    earlier, later = cuda.Event(), cuda.Event()
    assert later.seconds_since(earlier) == 0.25
