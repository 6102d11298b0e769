"""Face detection, tracking and classification, and the output files of OpenFace."""
