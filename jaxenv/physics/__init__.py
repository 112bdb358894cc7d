"""MuJoCo's equations for planar trees of hinges and slides, with soft limits and contacts.

It serves the built-in tasks, and none of its names is public. Read it in this order: `model`,
`kinematics`, `dynamics`, `constraints`, `integrators`, `simulation`.
"""
