"""The controls node: buttons in RViz for the planner's and the recorder's services."""

import logging
import time
from functools import partial
from typing import Any

import numpy as np
from interactive_markers import InteractiveMarkerServer
from std_msgs.msg import Header, String
from std_srvs.srv import Trigger
from visualization_msgs.msg import InteractiveMarker, InteractiveMarkerControl, InteractiveMarkerFeedback, Marker

from bidcd.capture.buttons import BUTTONS, CONFIRM, Button, ButtonPanel, Tone
from bidcd.geometry.transforms import rigid
from bidcd.ros import markers, qos
from bidcd.ros.collection_node import PLANNER_STATE, CollectionNode
from bidcd.ros.running import run_node
from bidcd.ros.timers import every

BUTTON_SIZE = (0.002, 0.16, 0.055)  # metres; a control turns its x axis away from the viewer
ROW_HEIGHT = 0.07
TEXT_HEIGHT = 0.034
TEXT_OFFSET = (-0.02, 0, -0.006)  # towards the viewer, and down to the middle of the button
TOP_ROW = np.array([-0.24, 0.19, 0.55])  # in the base frame: behind the arm, which then does not hide the buttons
WHITE = (1.0, 1.0, 1.0, 1.0)
COLOURS = {
    Tone.MOVES: (0.1, 0.55, 0.25, 1.0),
    Tone.NEUTRAL: (0.2, 0.4, 0.7, 1.0),
    Tone.STOPS: (0.75, 0.15, 0.15, 1.0),
    Tone.WARNS: (0.85, 0.5, 0.0, 1.0),
}

log = logging.getLogger("bidcd.ros.controls")


class ControlsNode(CollectionNode):
    def __init__(self) -> None:
        super().__init__("controls")
        self._panel = ButtonPanel(record_only=self.options.record_only)
        # One click is a burst of events, of which the default queue keeps only the last.
        self._server = InteractiveMarkerServer(
            self, self.get_fully_qualified_name(), feedback_sub_qos=qos.reliable(100)
        )
        self._clients_by_service = {button.service: self.create_client(Trigger, button.service) for button in BUTTONS}
        self._shown: object = None
        self.create_subscription(String, PLANNER_STATE, self._on_state, qos.latched())
        every(self, 0.2, self._show)

    def _on_state(self, state: String) -> None:
        self._panel.follow(state.data)
        self._show()

    def _on_click(self, button: Button, feedback: InteractiveMarkerFeedback) -> None:
        if feedback.event_type != InteractiveMarkerFeedback.BUTTON_CLICK:
            return
        if service := self._panel.press(button, time.monotonic()):
            self._clients_by_service[service].call_async(Trigger.Request()).add_done_callback(_log_refusal)
        self._show()

    def _show(self) -> None:
        heading, buttons = self._panel.heading(time.monotonic()), self._panel.buttons(time.monotonic())
        if (heading, buttons) == self._shown:
            return
        self._shown = heading, buttons
        self._server.insert(self._row("heading", 0, InteractiveMarkerControl.NONE, [_text(heading)]))
        for button in (*BUTTONS, CONFIRM):
            plate = markers.marker("", "", Marker.CUBE, BUTTON_SIZE, COLOURS[button.tone])
            row = self._row(button.label, button.row, InteractiveMarkerControl.BUTTON, [plate, _text(button.label)])
            if button not in buttons:  # not erased, as the server ignores clicks on a marker for its first second
                row.controls = [InteractiveMarkerControl()]
            self._server.insert(row, feedback_callback=partial(self._on_click, button))
        self._server.applyChanges()

    def _row(self, name: str, row: int, mode: int, shapes: list[Marker]) -> InteractiveMarker:
        control = InteractiveMarkerControl(
            orientation_mode=InteractiveMarkerControl.VIEW_FACING,
            interaction_mode=mode,
            always_visible=True,
            markers=shapes,
        )
        position = TOP_ROW - [0, 0, row * ROW_HEIGHT]
        pose = markers.pose_message(rigid(translation=position))
        header = Header(frame_id=self.cell.base_frame)
        return InteractiveMarker(header=header, name=name, pose=pose, scale=ROW_HEIGHT, controls=[control])


def _text(text: str) -> Marker:
    pose = markers.pose_message(rigid(translation=TEXT_OFFSET))
    return markers.marker("", "", Marker.TEXT_VIEW_FACING, [TEXT_HEIGHT] * 3, WHITE, text=text, pose=pose)


def _log_refusal(answered: Any) -> None:
    if not (response := answered.result()).success:
        log.warning("%s", response.message)


def main() -> None:
    run_node(ControlsNode)


if __name__ == "__main__":
    main()
