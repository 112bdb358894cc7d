"""Demonstrations recorded by Unity ML-Agents."""
