"""Questions about an order, asked of a model from outside."""
