"""How a run tells its caller what is going on."""

from amr.device import Device
from amr.simulation.stepper import Stepper


class Observer:
    """Is told how a run is getting on. This one ignores it."""

    def say(self, message: str) -> None:
        pass

    def compiling(self, device: Device) -> None:
        pass

    def preparing(self, activity: str) -> None:
        pass

    def progress(self, stepper: Stepper) -> None:
        pass
