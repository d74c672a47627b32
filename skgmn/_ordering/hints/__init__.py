"""What the user's knowledge does to an order."""
