"""A stage as a launch description: the nodes of `sim2real run`, started by launch."""

import signal
import sys
import threading
from collections import Counter
from typing import Any

from launch import LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, EmitEvent, LogInfo, OpaqueFunction, TimerAction
from launch.events import Shutdown, matches_action
from launch.events.process import SignalProcess
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from sim2real_ros.files.errors import InputError
from sim2real_ros.files.parameters import Parameter
from sim2real_ros.metrics.verdict import PASS
from sim2real_ros.release.fleet import options
from sim2real_ros.report.terminal import print_summary
from sim2real_ros.robot.names import checked_namespace
from sim2real_ros.stages import graph
from sim2real_ros.stages.conclusion import collect_records, conclude
from sim2real_ros.stages.plan import Plan, plan_for
from sim2real_ros.stages.provenance import provenance_of
from sim2real_ros.stages.request import OPTIONS, REQUIRED, read_request
from sim2real_ros.stages.running import INTERRUPTED, opening_lines
from sim2real_ros.stages.workspace import Workspace

# Seconds between the supervisor's end and the others', so that the robot is stopped on request.
_HEAD_START = 0.5


class StageNotPassedError(RuntimeError):
    """The only way to make `ros2 launch` exit with a status other than 0."""


def _node(module: str, *words: str, **rest: Any) -> Any:
    # This interpreter has the package, wherever its scripts were installed.
    process = {"executable": sys.executable, "arguments": ["-P", "-m", module, *words], "output": "screen"}
    return Node(ros_arguments=["--disable-external-lib-logs"], **process, **rest)


class _LaunchedStage:
    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._provenance = provenance_of(plan)
        self._workspace = Workspace(plan)
        self._statuses: dict[str, int] = {}
        self._restarts: Counter[str] = Counter()
        self._ending = self._interrupted = False
        self._nodes = {node.name: self._action(node) for node in self._workspace.processes}

    def _action(self, node: graph.NodeSpec) -> Any:
        return _node(
            node.module,
            *node.guests,
            exec_name=node.name,
            name=node.name,
            namespace=self._plan.request.namespace or None,
            parameters=self._workspace.parameter_files,
            env=self._workspace.environment,
            sigterm_timeout=str(5 + self._plan.robot.longest_stop),
            on_exit=lambda event, context: self._on_exit(node, event.returncode, context),
        )

    def actions(self) -> list[Any]:
        return [*(LogInfo(msg=e) for e in opening_lines(self._plan, self._workspace)), *self._nodes.values()]

    def _signals(self, names: list[str]) -> list[Any]:
        running = (matches_action(self._nodes[name]) for name in names if name not in self._statuses)
        events = (SignalProcess(signal_number=signal.SIGINT, process_matcher=e) for e in running)
        return [EmitEvent(event=event) for event in events]

    def _on_exit(self, node: graph.NodeSpec, status: int, context: LaunchContext) -> list[Any] | None:
        name = node.name
        if not (self._ending or context.is_shutdown) and graph.is_restarted(
            self._plan, name, status, self._restarts[name]
        ):
            self._restarts[name] += 1
            self._nodes[name] = self._action(node)
            return [self._nodes[name]]
        self._statuses[name] = status
        self._interrupted |= context.is_shutdown and not self._ending and self._plan.simulated
        if len(self._statuses) == len(self._nodes):
            self._conclude()
        elif not (self._ending or context.is_shutdown) and graph.ends_stage(
            self._plan, name, status, self._restarts[name]
        ):
            self._ending = True
            rest = OpaqueFunction(function=lambda _: self._signals(list(self._nodes)))
            later = TimerAction(period=_HEAD_START + self._plan.robot.longest_stop, actions=[rest])
            return [*self._signals(["canary_supervisor"]), later]
        return None

    def _conclude(self) -> None:
        plan = self._plan
        self._workspace.close()
        records, flaws = collect_records(plan, self._statuses, self._restarts, self._workspace.processes)
        if plan.request.side == "bench":
            return
        flaws = [INTERRUPTED] if self._interrupted else flaws
        result = conclude(plan, self._provenance, records, flaws, self._workspace.nodes)
        print_summary(result, plan.request.out)
        if result.verdict != PASS:
            raise StageNotPassedError(f"The verdict of the {plan.stage} stage is {result.verdict}.")


def _end_on_hangup(context: LaunchContext) -> None:
    """launch dies of SIGHUP at once, which would leave the nodes running and the run without a verdict."""

    def shut_down(_number: int, _frame: object) -> None:
        context.asyncio_loop.call_soon_threadsafe(context.emit_event_sync, Shutdown(reason="SIGHUP"))

    if (
        threading.current_thread() is threading.main_thread()
        and signal.getsignal(signal.SIGHUP) == signal.SIG_DFL
    ):
        signal.signal(signal.SIGHUP, shut_down)


def _start(context: LaunchContext, stage: str) -> list[Any]:
    request = read_request(stage, {name: context.launch_configurations.get(name) for name in OPTIONS})
    if request.transport == "direct" or request.bag:
        raise InputError("transport:=direct or a bag starts no node. Use `sim2real run` for it.")
    _end_on_hangup(context)
    return _LaunchedStage(plan_for(request)).actions()


def stage_description(stage: str) -> LaunchDescription:
    """For a launch file's `generate_launch_description`."""
    arguments = [
        DeclareLaunchArgument(name, default_value=None if name in REQUIRED else "", description=option.help)
        for name, option in OPTIONS.items()
    ]
    return LaunchDescription([*arguments, OpaqueFunction(function=_start, args=[stage])])


def _start_coordinator(context: LaunchContext) -> list[Any]:
    parameters = {
        name: ParameterValue(LaunchConfiguration(name), value_type=type(each.default))
        for name, each in options.COORDINATOR_OPTIONS.items()
    }

    def on_exit(event: Any, context: LaunchContext) -> None:
        if event.returncode and not context.is_shutdown:
            raise StageNotPassedError(f"The coordinator ended with status {event.returncode}.")

    namespace = checked_namespace(context.launch_configurations["namespace"]) or None
    name, module = options.COORDINATOR, f"sim2real_ros.nodes.{options.COORDINATOR}"
    return [_node(module, exec_name=name, namespace=namespace, parameters=[parameters], on_exit=on_exit)]


def rollout_description() -> LaunchDescription:
    declared = options.COORDINATOR_OPTIONS | {"namespace": Parameter("", "The coordinator's namespace.")}
    defaults = {name: None if name in options.REQUIRED else str(e.default) for name, e in declared.items()}
    arguments = [
        DeclareLaunchArgument(name, default_value=defaults[name], description=each.description)
        for name, each in declared.items()
    ]
    return LaunchDescription([*arguments, OpaqueFunction(function=_start_coordinator)])
