"""Compile Gymnasium's and dm_control's MJCF models, so that the built-in tasks need no MuJoCo.

python -m scripts.compile_models
"""

from jaxenv.physics import mjcf

GYMNASIUM = (
    *("ant", "half_cheetah", "hopper", "humanoid", "humanoidstandup"),
    *("inverted_double_pendulum", "inverted_pendulum", "reacher", "swimmer", "walker2d_v5"),
)
DM_CONTROL = (
    *("acrobot", "ball_in_cup", "cartpole", "cheetah", "fish", "hopper", "humanoid", "pendulum"),
    *("point_mass", "reacher", "swimmer6", "swimmer15", "walker"),
)
SOURCES = [
    *(mjcf.Source(f"{mjcf.GYMNASIUM}{name}.xml") for name in GYMNASIUM),
    *(mjcf.Source(f"{mjcf.DM_CONTROL}{name}") for name in DM_CONTROL),
]

if __name__ == "__main__":
    for source in SOURCES:
        mjcf.convert(mjcf.compile_mjcf(source)).save(mjcf.find_stored(source))
