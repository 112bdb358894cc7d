"""The game's pictures, of 8 by 8 pixels. A letter is a colour, and a dot lets the ground show."""

import functools

import numpy as np

SIZE = 8

_COLOURS = {
    "g": 0x5FA850,
    "G": 0x2C6E3A,
    "b": 0x3F7FD0,
    "B": 0x9CCBF5,
    "s": 0x85878F,
    "S": 0x55575F,
    "p": 0xA8957C,
    "y": 0xE6D38F,
    "Y": 0xFFD23F,
    "n": 0x7A4B26,
    "N": 0xB9803F,
    "o": 0xF2791F,
    "r": 0xD1342F,
    "i": 0xE0A583,
    "c": 0x6FF0E8,
    "z": 0x1FA38C,
    "v": 0x7B4FC9,
    "f": 0xFFD9B3,
    "w": 0xFFFFFF,
    "k": 0x17171C,
}

# Each set is drawn side by side, in the order of its numbers. First the blocks, up to coal:
_BLOCKS = """
vvvvvvvv kkkkkkkk gggggggg bbbbbbbb sssssssS gggGGggg NNNNNNNN pppppppp sssssssS
vvvvvvvv kkkkkkkk ggGggggg bBBbbbbb sssssssS ggGGGGgg nnnnnnnn pppppspp skkssssS
vvvvvvvv kkkkkkkk gggggggg bbbBBbbb sssssssS gGGGGGGg NNNNNNNN pppppppp skksskkS
vvvvvvvv kkkkkkkk gggggggg bbbbbbbb SSSSSSSS gGGGGGGg NNNNNNNN pppppppp ssssskkS
vvvvvvvv kkkkkkkk gggggggg bbbbbbbb sssSssss GGGGGGGG nnnnnnnn pspppppp sskksssS
vvvvvvvv kkkkkkkk ggggggGg bbbbBBbb sssSssss gGGnnGGg NNNNNNNN pppppppp sskksssS
vvvvvvvv kkkkkkkk gggggggg bbbbbbBB sssSssss gggnnggg NNNNNNNN ppppsppp sssssssS
vvvvvvvv kkkkkkkk gggggggg bbbbbbbb SSSSSSSS gggnnggg nnnnnnnn pppppppp SSSSSSSS

sssssssS sssssssS NNNNNNNN SSSSSSSS yyyyyyyy rrrrrrrr gggggggg ggggrrgg
siissssS sssccssS NnNNnNNN SssssssS yyyyyNyy roorrrrr gggggggg grrGrrgg
siissiiS sscwccsS NNNNNNNN SskkkksS yyyyyyyy rYooorrr ggGggGgg grrGGggg
sssssiiS sccccccS nnnnnnnn SkkokkkS yyyyyyyy rrroorrr gggGGggg gggGGrrg
ssiisssS ssccccsS pnppppnp SkoYookS yNyyyyyy rrrrrrrr gggGgggg gGGGgrrg
ssiisssS sssccssS pnnnnnnp SkoYYokS yyyyyyyy rrrroYor gggGgggg gggGgggg
sssssssS sssssssS pnppppnp SssssssS yyyyyyNy oorrroor ggnnnngg ggnnnngg
SSSSSSSS SSSSSSSS pnppppnp SSSSSSSS yyyyyyyy rrrrrrrr gggggggg gggggggg
"""
_KINDS = """
..zzzz.. ........ ..wwww.. ........
..rzzr.. n..n.... ..kwwk.. ....www.
..zzzz.. wwww.... ..wwww.. .....ww.
zkkkkkkz kwwkwkkw ...ww..n ....n.w.
z.kkkk.z iiiiwkww .wwwwwwn ...n....
..kkkk.. .wwwwwwk ...ww..n .rn.....
..z..z.. ..w...w. ..w..w.. ..r.....
..z..z.. ..k...k. ..w..w.. ........
"""
# Facing left, right, up and down, and then asleep.
_PLAYER = """
..nnnn.. ..nnnn.. ..nnnn.. ..nnnn.. ....www.
..kfnn.. ..nnfk.. ..nnnn.. ..kffk.. .....w..
.ffffn.. ..nffff. ..nnnn.. ..ffff.. ....www.
..vvvv.. ..vvvv.. .vvvvvv. .vvvvvv. ........
ffvvvv.. ..vvvvff .fvvvvf. .fvvvvf. nff.....
..vvvv.. ..vvvv.. ..vvvv.. ..vvvv.. nffvvvvk
..k.k... ...k.k.. ..k..k.. ..k..k.. nffvvvvk
..k.k... ...k.k.. ..k..k.. ..k..k.. ........
"""
# Health, food, drink and energy, and then the items. Each leaves room for its count.
_ICONS = """
rr.rr... .NNN.... ..b..... ...YY... ........ ........ ........ ........
rrrrr... NNNNN... .bbb.... ..YY.... NNNNN... .sss.... .SSS.... .iii....
rrrrr... NNNNN... bbbbb... .YYYY... nnnnn... sssss... SkkkS... iiiii...
.rrr.... .NNN.... bBbbb... ..YY.... NNNNN... sssss... SkkkS... iiiii...
..r..... .y...... .bbb.... .YY..... nnnnn... .sss.... .SSS.... .iii....
........ yy...... ........ .Y...... ........ ........ ........ ........
........ ........ ........ ........ ........ ........ ........ ........
........ ........ ........ ........ ........ ........ ........ ........

........ g...g... .NNN.... .sss.... .iii.... ..N..... ..s..... ..i.....
.ccc.... .g.g.... N.n.N... s.n.s... i.n.i... ..N..... ..s..... ..i.....
ccwcc... ..g..... ..n..... ..n..... ..n..... ..N..... ..s..... ..i.....
.ccc.... ..g..... ..n..... ..n..... ..n..... ..N..... ..s..... ..i.....
..c..... .nnn.... ..n..... ..n..... ..n..... .nnn.... .nnn.... .nnn....
........ ........ ..n..... ..n..... ..n..... ..n..... ..n..... ..n.....
........ ........ ........ ........ ........ ........ ........ ........
........ ........ ........ ........ ........ ........ ........ ........
"""
_DIGITS = """
www .w. www www w.w www www www www www
w.w ww. ..w ..w w.w w.. w.. ..w w.w w.w
w.w .w. www .ww www www www .w. www www
w.w .w. w.. ..w ..w ..w w.w .w. w.w ..w
www www www www ..w www www .w. www www
"""
_SETS = {"blocks": _BLOCKS, "kinds": _KINDS, "player": _PLAYER, "icons": _ICONS, "digits": _DIGITS}


@functools.cache
def tiles(name: str) -> np.ndarray:
    return read(_SETS[name])


def recolour(tile: np.ndarray, **colours: str) -> np.ndarray:
    """Return a tile with the colours of some letters changed to those of others."""
    cases = [tile == _COLOURS[old] for old in colours]
    return np.select(cases, [np.int32(_COLOURS[new]) for new in colours.values()], tile)


def read(text: str) -> np.ndarray:
    """Return a set's pixels as 0xRRGGBB, or -1 for none. A small one sits at the lower right."""
    drawings = [
        [[_COLOURS.get(letter, -1) for letter in row] for row in rows]
        for strip in text.strip().split("\n\n")
        for rows in zip(*map(str.split, strip.splitlines()), strict=True)
    ]
    margins = [(0, 0), *((SIZE - side, 0) for side in np.shape(drawings)[1:])]
    return np.pad(np.array(drawings, np.int32), margins, constant_values=-1)
