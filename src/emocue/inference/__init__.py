"""Checkpoints, batching, the ONNX backend and decoding, in NumPy."""
