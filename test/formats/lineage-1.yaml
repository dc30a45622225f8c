format: 1
base_model: a constant speed
data_window: [2026-11-01, 2026-11-30]
training_config: {generations: 0}
prompts: [drive straight]
simulator: none
assets: {floor: "1"}
