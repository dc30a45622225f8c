# Up and down the aisle, for as long as the run lasts.
format: 1
name: rounds
duration: 30
goals:
  - {position: [10, 0], within: 40}
  - {position: [0, 0], within: 40}
repeat_goals: true
