"""Pretrained encoders and the classifier as PyTorch modules."""
