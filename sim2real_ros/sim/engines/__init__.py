"""Finds a physics engine by its name. Other code asks the engine what it can do, and compares no name."""

from functools import cache
from importlib.metadata import EntryPoint, entry_points

from sim2real_ros.files.errors import InputError, suggest
from sim2real_ros.robot.joints import Array
from sim2real_ros.sim.engines.interface import Engine, Setup, Simulation
from sim2real_ros.sim.scenario.perturbations import unusual
from sim2real_ros.sim.scenario.scenario_file import FAST, RENDERED, Fidelity, Scenario
from sim2real_ros.sim.world.scene import Scene, Spawn

ENTRY_POINTS = "sim2real_ros.engines"
# The default, which decides a tiered evaluation; and the one that pre-screens, trains and fits a twin.
REFERENCE_ENGINE, FAST_ENGINE = "gazebo", "mujoco"
# Not in setup.py, so that they also work from a checkout that is not installed.
_BUILT_IN = {
    REFERENCE_ENGINE: EntryPoint(REFERENCE_ENGINE, f"{__name__}.built_in:Gazebo", ENTRY_POINTS),
    FAST_ENGINE: EntryPoint(FAST_ENGINE, f"{__name__}.built_in:Mujoco", ENTRY_POINTS),
}
BUILT_IN = tuple(_BUILT_IN)


def names() -> tuple[str, ...]:
    """The built-in engines, and then those of other packages."""
    return (*BUILT_IN, *sorted(entry_points(group=ENTRY_POINTS).names - set(BUILT_IN)))


@cache
def find(name: str) -> Engine:
    """Its simulator need not be installed."""
    entry = _BUILT_IN.get(name) or next(iter(entry_points(group=ENTRY_POINTS, name=name)), None)
    if entry is None:
        raise InputError(f"No engine is named `{name}`. {suggest(name, names())}")
    try:
        engine = entry.load()()
        if not (isinstance(engine, Engine) and engine.title):
            raise TypeError("it is not a subclass of sim2real_ros.engine_api.Engine with a title")
    except Exception as error:
        problem = f"The engine `{name}` ({entry.value}) failed to load: {error!r}"
        raise InputError(f"{problem}. Fix or reinstall its package.") from error
    return engine


def require(name: str) -> Engine:
    (engine := find(name)).check_installed()
    return engine


def is_installed(name: str) -> bool:
    try:
        require(name)
    except InputError:
        return False
    return True


def best_installed() -> str:
    """Of the built-in engines. Another package's engine runs only when it is named."""
    name = next(filter(is_installed, BUILT_IN), REFERENCE_ENGINE)
    require(name)
    return name


def fidelity_of(name: str, scenario: Scenario) -> Fidelity:
    """The fidelity at which this engine runs the scenario."""
    engine = find(name)
    return RENDERED if engine.renders and scenario.fidelity == RENDERED else engine.fidelity


def meets_fidelity(name: str, scenario: Scenario) -> bool:
    return scenario.fidelity in (None, FAST, fidelity_of(name, scenario))


def check_perturbations(name: str, scenario: Scenario) -> None:
    for each in sorted(unusual(scenario.perturbations).keys() & find(name).unsupported):
        problem = f"The scenario `{scenario.name}` uses `{each}`, which {find(name).title} cannot simulate"
        raise InputError(f"{problem}. Leave it out, or choose another engine.")


def start_engine(name: str, scene: Scene, spawn: Spawn, step: float, joint_position: Array) -> Simulation:
    check_perturbations(name, scene.scenario)
    engine = require(name)
    return engine.start(Setup(scene, spawn, step, joint_position, engine))
