"""Which buttons the operator is offered, and what a press does. One that sets the arm moving must be confirmed."""

from dataclasses import dataclass
from enum import Enum, auto

from bidcd.capture.session import State

CONFIRMING_TIME = 5.0  # seconds


class Tone(Enum):
    MOVES = auto()
    NEUTRAL = auto()
    STOPS = auto()
    WARNS = auto()


@dataclass(frozen=True)
class Button:
    label: str
    service: str
    tone: Tone
    row: int  # each has its own, so that a double click or a late click never lands on another button


START = Button("Start", "planner/start", Tone.MOVES, 1)
RESUME = Button("Resume", "planner/resume", Tone.MOVES, 2)
PAUSE = Button("Pause", "planner/pause", Tone.NEUTRAL, 4)
ABORT = Button("Abort", "planner/abort", Tone.STOPS, 5)
FINISH = Button("Finish", "recorder/finish_scene", Tone.NEUTRAL, 1)
CONFIRM = Button("Confirm", "", Tone.WARNS, 3)
BUTTONS = (START, RESUME, PAUSE, ABORT, FINISH)

OFFERED: dict[str, tuple[Button, ...]] = {
    State.WAITING: (START, RESUME),
    State.COLLECTING: (PAUSE, ABORT),
    State.PAUSED: (RESUME, ABORT),
    State.FAULT: (START, ABORT),
}


class ButtonPanel:
    """Times are seconds on any steady clock."""

    def __init__(self, *, record_only: bool) -> None:
        self._state = "recording" if record_only else "starting"
        self._offered: tuple[Button, ...] = (FINISH,) if record_only else ()
        self._unconfirmed: tuple[Button, float] | None = None  # and when it was pressed

    def follow(self, planner_state: str) -> None:
        if planner_state != self._state:
            self._state, self._offered, self._unconfirmed = planner_state, OFFERED.get(planner_state, ()), None

    def heading(self, now: float) -> str:
        return "Stand\nclear" if self._awaiting(now) else self._state.capitalize()

    def buttons(self, now: float) -> tuple[Button, ...]:
        return (*self._offered, CONFIRM) if self._awaiting(now) else self._offered

    def press(self, button: Button, now: float) -> str | None:
        """Return the service to call, if any."""
        awaiting = self._awaiting(now)
        self._unconfirmed = None
        if button == CONFIRM:
            return awaiting.service if awaiting else None
        if button not in self._offered:
            return None
        if button.tone is Tone.MOVES:
            self._unconfirmed = button, now
            return None
        return button.service

    def _awaiting(self, now: float) -> Button | None:
        if self._unconfirmed is None:
            return None
        button, pressed = self._unconfirmed
        return button if now - pressed < CONFIRMING_TIME else None
