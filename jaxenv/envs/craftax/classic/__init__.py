"""Craftax-Classic, with a file for each part of the game."""
