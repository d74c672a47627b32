"""Components, neighbours, distances and polylines: arrays in, arrays out."""
