"""What a world says that it can simulate, and the refusal of a scenario that asks for more."""

from pathlib import Path
from typing import Annotated, Literal

from sim2real_ros.files import schema
from sim2real_ros.files.errors import InputError, suggest
from sim2real_ros.files.schema import Section, Vector, doc
from sim2real_ros.files.xml_tree import Element
from sim2real_ros.model.links import SIMPLE_SHAPES
from sim2real_ros.robot.description import Robot
from sim2real_ros.sim.scenario.perturbations import KIND_OF, KINDS, unusual
from sim2real_ros.sim.scenario.scenario_file import FAST, PHYSICS, RENDERED, Fidelity, Scenario
from sim2real_ros.sim.scenario.task import Point
from sim2real_ros.sim.world.rough import check_terrain
from sim2real_ros.sim.world.world_file import solids_of, world_path

# These change the robot alone, or need no knowledge of where the floor is.
_IN_ANY_WORLD = ["delay", "start", "pushes", "traction", "load", "motors", "sensors"]
_PLUGINS_WITHOUT_FORCES = ("Physics", "UserCommands", "SceneBroadcaster", "Sensors", "Contact", "Imu")


class WorldContract(Section, frozen=True, kw_only=True):
    """What a world supports. For NAME.sdf it is NAME.contract.yaml, beside it."""

    format: Annotated[Literal[1], doc("Version of this format.")]
    fidelity: Annotated[
        list[Fidelity], doc("`fast`: MuJoCo. `physics`: Gazebo. `rendered`: Gazebo's lidar and camera too.")
    ]
    perturbations: Annotated[list[str], doc(f"Names of perturbations, or kinds: {', '.join(KINDS)}.")]
    area: Annotated[
        tuple[Point, Point], doc("Two opposite corners of the free floor at z = 0, for terrain and people.")
    ] = ((-4.0, -6.0), (12.0, 6.0))
    movable: Annotated[list[str], doc("The models that `layout_shift` moves. `*` is a wildcard.")] = []
    start: Annotated[
        Vector | None, doc("x, y and yaw of a robot whose scenario leaves `start_x` and `start_y` at 0.")
    ] = None
    goals: Annotated[list[Point], doc("With `--world`, these replace those of the default scenario.")] = []
    unseen_is_blocked: Annotated[
        bool,
        doc("Boxes fill what a scan never saw. A start or goal in a box, or beyond them all, is refused."),
    ] = False


def contract_path(world: Path) -> Path:
    return world.with_suffix(".contract.yaml")


def why_not_fast(world: Element, path: Path) -> str | None:
    """What MuJoCo would leave out of this world."""
    for plugin in world.iter("plugin"):
        if plugin.get("name", "").rpartition("::")[2] not in _PLUGINS_WITHOUT_FORCES:
            return f"the plugin {plugin.get('name')}"
    if tags := [tag for tag in ("include", "actor", "population") if world.find(f".//{tag}") is not None]:
        return f"an <{tags[0]}> that only Gazebo reads"
    for solid in solids_of(world, path):
        if not solid.static or solid.geometry.tag not in SIMPLE_SHAPES:
            return f"a {solid.geometry.tag}" if solid.static else "a model that is not static"
    return None


def contract_of(world: Element, path: Path) -> WorldContract:
    file, obstacle = contract_path(path), why_not_fast(world, path)
    if not file.is_file():
        fidelity = [PHYSICS] if obstacle else [FAST, PHYSICS]
        return WorldContract(format=1, fidelity=fidelity, perturbations=_IN_ANY_WORLD)
    contract = schema.load(file, WorldContract)
    for name in contract.perturbations:
        if name not in KINDS and name not in KIND_OF:
            raise InputError(f"{file}: `perturbations` has `{name}`. {suggest(name, [*KINDS, *KIND_OF])}")
    if obstacle and FAST in contract.fidelity:
        raise InputError(f"{file}: `fidelity` has `fast`, but MuJoCo cannot simulate {obstacle}. Remove it.")
    (left, near), (right, far) = contract.area
    if not (0 < right - left <= 1000 and 0 < far - near <= 1000):
        raise InputError(f"{file}: `area` is empty or over 1 km wide. Write [[least x, y], [largest x, y]].")
    return contract


def _check_robot(robot: Robot, scenario: Scenario, asked: set[str], fidelity: Fidelity) -> None:
    """A perturbation or a rule that could change nothing must not look as if it had been tested."""
    simulation, where = robot.settings.simulation, f"The scenario `{scenario.name}`"
    asked = asked | {each.quantity for each in scenario.conditions()}
    asked |= {"people"} if scenario.people else set()
    near = {"people", "moving_objects", "person_distance", "obstacle_distance", "approach_speed"}
    needs = (
        ("footprint", simulation.footprint, near),
        ("lidar", simulation.lidar, {"range_bias", "dead_beams"}),
        ("lidar", simulation.lidar or simulation.camera or simulation.cameras, {"occlusion"}),
        ("height_map", simulation.height_map, {"height_map_bias", "height_map_shift"}),
        ("camera", simulation.camera or simulation.cameras, {"lighting"}),
        ("cameras", simulation.cameras, {"camera_shift", "camera_turn", "camera_noise", "camera_delay"}),
        ("cameras", simulation.cameras, {"frozen_cameras", "light_spread", "texture"}),
        ("lidar", simulation.lidar and robot.settings.clearance, {"lacks_clearance"}),
        ("drive", simulation.drive, {"left_wheel_scale", "right_wheel_scale", "track_scale", "drive_lag"}),
    )
    for key, present, names in needs:
        if not present and (unmet := sorted(asked & names)):
            raise InputError(f"{where} uses `{unmet[0]}`. Add {robot.where(f'simulation.{key}')}.")
    if "lighting" in asked and fidelity != RENDERED and not simulation.cameras:
        raise InputError(f"{where} changes `lighting`, which no sensor would see. Add `fidelity: rendered`.")
    if "payload_time" in asked and fidelity == RENDERED:
        raise InputError(f"{where} is rendered, where no payload can come in mid-run. Remove `payload_time`.")
    if fidelity == RENDERED and not (simulation.lidar or simulation.camera):
        raise InputError(f"{where} is rendered. Add {robot.where('simulation.lidar')}, or a camera.")


def check_supported(contract: WorldContract, robot: Robot, scenario: Scenario, fidelity: Fidelity) -> None:
    """`scenario` may still hold spreads."""
    path, asked = world_path(scenario), set(unusual(scenario.perturbations))
    file = contract_path(path)
    fix = f"declare it in {file}" if file.is_file() else f"write {file.name} beside it, and declare it there"
    if fidelity not in contract.fidelity:
        raise InputError(
            f"The scenario `{scenario.name}` would run at `{fidelity}` fidelity, and {path} has only "
            f"{', '.join(contract.fidelity)}. Choose another engine or world, or {fix}."
        )
    if scenario.height_field and not {"terrain", "height_field_scale"} & set(contract.perturbations):
        problem = (
            f"The scenario `{scenario.name}` has a `height_field`, and {path} does not support `terrain`"
        )
        raise InputError(f"{problem}. Leave it out, or {fix}.")
    # Objects come with the scenario, and named cameras have a light of their own, so any world supports them.
    everywhere = {
        "objects",
        *["lighting"] * (bool(robot.settings.simulation.cameras) and fidelity != RENDERED),
    }
    for name in sorted(asked | ({"people"} if scenario.people else set())):
        if KIND_OF[name] == "objects" and not scenario.objects:
            raise InputError(f"The scenario `{scenario.name}` has `{name}`, and no `objects`. Add some.")
        if not {name, KIND_OF[name]} & {*contract.perturbations, *everywhere}:
            problem = f"The scenario `{scenario.name}` asks for `{name}`, which {path} does not support"
            raise InputError(f"{problem}. Leave it out, or {fix}.")
    if "layout_shift" in asked and not contract.movable:
        raise InputError(f"{file}: `movable` is empty, so `layout_shift` would move nothing. List models.")
    _check_robot(robot, scenario, asked, fidelity)
    check_terrain(scenario, robot.simulated_lidar is not None and fidelity != RENDERED)
