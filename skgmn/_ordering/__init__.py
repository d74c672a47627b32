"""The orderer, its methods, and what they share."""
