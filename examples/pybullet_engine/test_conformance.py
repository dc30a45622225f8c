from sim2real_ros.engine_testing import EngineConformance


class TestPyBullet(EngineConformance):
    engine = "pybullet"
