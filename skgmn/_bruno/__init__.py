"""BRUNO: a flow that maps rows to latents, and an exchangeable process over the latents of a set."""
