"""Tools for users' tests: a checker for environments, and fake data for learners."""

from jaxenv.testing.check import CheckError, check_env
from jaxenv.testing.fakes import fake_env, fake_timesteps, fake_trajectory

__all__ = ["CheckError", "check_env", "fake_env", "fake_timesteps", "fake_trajectory"]
