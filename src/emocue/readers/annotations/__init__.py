"""The formats of annotation tools and speech corpora."""
