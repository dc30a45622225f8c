"""The networks that can be trained, as ONNX graphs."""
