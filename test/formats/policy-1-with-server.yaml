format: 1
name: served
rate: 50
joints: [shoulder, elbow]
observations: [{term: joint_position}]
actions: [{type: effort}]
chunk: {length: 2, execute: 1, blend: 0}
prompt: {text: wave}
inputs: {state: {key: [observation, joints], type: float64}}
server:
  protocol: openpi
  address: ws://127.0.0.1:8000
  pins:
    metadata: '{"v": 1}'
    tolerance: 0.001
    outputs:
      - [0.5, 0.822109, 0.5, 0.822109]
      - [0.954649, 0.71369, 0.954649, 0.71369]
      - [0.121599, 0.000038, 0.121599, 0.000038]
