"""Language identification, segmentation, token windows and augmentation."""
