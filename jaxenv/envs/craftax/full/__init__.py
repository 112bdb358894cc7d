"""The full Craftax, with a file for each part of the game."""
