"""The ways to order: each fits a chain, orders sequences under it, and places single rows."""
