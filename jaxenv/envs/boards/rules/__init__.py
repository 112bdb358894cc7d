"""The bare rules of each game, on sets of cells."""
