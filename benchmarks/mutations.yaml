# The mutants that survive, by the line that they put in, under the reason why no test tells them apart.

It is set by the first stop before it is read:
  - "self._was_limp, self._seen = True, self._last_reading"
A sudden stop has no braking ramp, so it does not read the last command:
  - "stop = StopSequence(robot, self._where_joints_are(), None, now, at_once=True)"
It differs on one exact value of a threshold that is a matter of judgement:
  - "corrected = (np.abs(position - self._seen) >= _JUMP) & (now - self._began <= _SETTLING)"
  - "corrected = (np.abs(position - self._seen) > _JUMP) & (now - self._began < _SETTLING)"
  - "softer = np.where((left >= 1 + ROUNDING) & robot.takes_gains, left, 1.0)"
A torque on its limit then takes the slow path, which returns the same command:
  - "abs(kp * (target - position) + kd * (speed - velocity) + effort) < limit"
All of these lists have one entry for each joint:
  - "joints = zip(*driven.tolist(), *measured, self._robot.effort_limit.tolist(), strict=None)"
  - "joints = zip(*driven.tolist(), *measured, self._robot.effort_limit.tolist(), )"
  - "joints = zip(*driven.tolist(), *measured, self._robot.effort_limit.tolist(), strict=False)"
