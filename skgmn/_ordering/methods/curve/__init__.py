"""The curve method: rows are noisy snapshots of a smooth process."""
