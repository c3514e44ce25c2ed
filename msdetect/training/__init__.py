"""Crops, augmentation, the training loop and calibration."""
