"""The `completion` lifecycle node: a camera's newest colour and depth in, completed depth out."""

from collections.abc import Callable
from functools import partial
from typing import Any

from lifecycle_msgs.srv import ChangeState
from rcl_interfaces.msg import SetParametersResult
from rclpy.callback_groups import MutuallyExclusiveCallbackGroup
from rclpy.impl.implementation_singleton import rclpy_implementation
from rclpy.lifecycle import LifecycleNode, LifecycleState, TransitionCallbackReturn
from rclpy.parameter import Parameter
from rclpy.task import Future
from std_srvs.srv import Trigger

from bidcd.completion.live import Parameters
from bidcd.config.parameter_values import from_parameters, to_parameters
from bidcd.errors import BidcdError
from bidcd.learning.serving import cuda_problem
from bidcd.ros.completion_stream import CompletionStream, Setup
from bidcd.ros.completion_topics import Outputs
from bidcd.ros.diagnostics import Diagnostics, Health, Level
from bidcd.ros.parameters import declare_settings
from bidcd.ros.running import run_node

SET_AT_ANY_TIME = ("min_confidence", "stream")
SET_WHILE_UNCONFIGURED = ("model", "cell", "camera")


class CompletionNode(LifecycleNode):
    """Configuring loads the model and the cell file. Only an active node subscribes to the camera."""

    def __init__(self) -> None:
        super().__init__("completion")
        self._settings = declare_settings(self, Parameters, writable=SET_AT_ANY_TIME + SET_WHILE_UNCONFIGURED)
        self._setup: Setup | None = None
        self._stream: CompletionStream | None = None
        self._failure = ""
        self._outputs = Outputs(self)
        self._wake = self.create_guard_condition(lambda: None)
        self.add_on_set_parameters_callback(self._check_parameters)
        self.add_post_set_parameters_callback(self._apply_parameters)
        one_at_a_time = MutuallyExclusiveCallbackGroup()
        self.create_service(Trigger, "completed/trigger", self._on_trigger, callback_group=one_at_a_time)
        for service in self.services:
            if service.srv_type is ChangeState:
                service.callback = partial(_refusing_impossible_transitions, service.callback)
        Diagnostics(self, self._health)
        if self._settings.autostart:
            if self.trigger_configure() != TransitionCallbackReturn.SUCCESS:
                raise BidcdError("The node could not be configured.")
            self.trigger_activate()

    def on_configure(self, state: LifecycleState) -> TransitionCallbackReturn:
        try:
            self._setup, self._failure = Setup.load(self._settings, self.get_namespace()), ""
        except Exception as error:  # rclpy would drop any without a word
            self._failure = str(error)
            self.get_logger().error(self._failure)
            return TransitionCallbackReturn.FAILURE
        if self._setup.completer.device != "CUDA" and (problem := cuda_problem()):
            self.get_logger().warning(problem)
        return TransitionCallbackReturn.SUCCESS

    def on_activate(self, state: LifecycleState) -> TransitionCallbackReturn:
        assert self._setup
        self._stream = CompletionStream(self, self._setup, self._outputs, self._settings)
        mode = "streaming" if self._settings.stream else "waiting for triggers"
        self.get_logger().info(f"{self._setup.description}, {mode}")
        return TransitionCallbackReturn.SUCCESS

    def on_deactivate(self, state: LifecycleState) -> TransitionCallbackReturn:
        self._close_stream()
        return TransitionCallbackReturn.SUCCESS

    def on_cleanup(self, state: LifecycleState) -> TransitionCallbackReturn:
        self._close_stream()
        self._setup = None
        return TransitionCallbackReturn.SUCCESS

    on_shutdown = on_error = on_cleanup

    def destroy_node(self) -> None:
        self._close_stream()
        super().destroy_node()

    def _close_stream(self) -> None:
        if self._stream:
            self._stream.close()
            self._stream = None

    def _check_parameters(self, parameters: list[Parameter]) -> SetParametersResult:
        try:
            settings = self._settings_with(parameters)
        except BidcdError as error:
            return SetParametersResult(successful=False, reason=str(error))
        changed = [name for name in SET_WHILE_UNCONFIGURED if getattr(settings, name) != getattr(self._settings, name)]
        if changed and self._setup:
            reason = f"To change {changed[0]}, deactivate the node and clean it up first."
            return SetParametersResult(successful=False, reason=reason)
        return SetParametersResult(successful=True)

    def _apply_parameters(self, parameters: list[Parameter]) -> None:
        self._settings = self._settings_with(parameters)
        if self._stream:
            self._stream.follow(self._settings)

    def _settings_with(self, parameters: list[Parameter]) -> Parameters:
        changes = {given.name: given.value for given in parameters if given.name in Parameters.model_fields}
        return from_parameters(Parameters, to_parameters(self._settings) | changes, "Parameters")

    async def _on_trigger(self, _: Any, response: Any) -> Any:
        """Answers once a frame taken after the call is published, with that frame's stamp."""
        if self._stream is None:
            response.message = "The node is not active."
            return response
        answered = Future(executor=self.executor)

        def answer(success: bool, message: str) -> None:
            answered.set_result((success, message))
            self._wake.trigger()

        self._stream.request(answer)
        response.success, response.message = await answered
        return response

    def _health(self) -> Health:
        if self._stream:
            return self._stream.health()
        return Health(Level.ERROR, self._failure) if self._failure else Health(Level.WARN, "Not active")


def _refusing_impossible_transitions(change_state: Callable[[Any, Any], Any], request: Any, response: Any) -> Any:
    """rclpy would end the node, as when a lifecycle manager configures one that has started by itself."""
    try:
        return change_state(request, response)
    except rclpy_implementation.RCLError:
        return ChangeState.Response(success=False)


def main() -> None:
    run_node(CompletionNode)


if __name__ == "__main__":
    main()
