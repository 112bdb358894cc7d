"""Overcooked: two cooks make and serve onion soup."""
