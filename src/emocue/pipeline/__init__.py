"""The public model: read, extract features, infer, decode."""
