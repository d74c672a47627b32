"""What every estimator shares: validation, devices, progress, training and stored state."""
