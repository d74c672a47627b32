"""How far an order can be believed."""
