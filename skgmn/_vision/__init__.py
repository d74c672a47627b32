"""Reading images, and the networks that turn them into rows."""
