"""env.yaml, which Isaac Lab and mjlab write into the `params` folder of each training run."""
