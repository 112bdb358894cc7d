"""The palette that the built-in pictures share."""

from typing import TypeAlias

Colour: TypeAlias = tuple[int, int, int]

WHITE = 250, 250, 247
LIGHT = 221, 224, 228
GREY = 140, 146, 156
DARK = 52, 58, 70
BLACK = 18, 20, 26
RED = 226, 76, 68
ORANGE = 242, 142, 52
YELLOW = 247, 206, 70
GREEN = 78, 176, 102
TEAL = 52, 180, 178
SKY = 168, 212, 242
BLUE = 62, 122, 222
PURPLE = 150, 98, 208
PINK = 238, 132, 180
BROWN = 160, 114, 76
