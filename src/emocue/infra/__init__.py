"""Atomic writes, caches, the model hub, process pools and onnxruntime sessions."""
