"""Taking out what differs between batches, and is not time."""
