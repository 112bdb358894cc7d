"""The pictures that only the full game has. Most are other tiles in new colours."""

import functools

import numpy as np

from jaxenv.envs.craftax.full.names import POTIONS
from jaxenv.envs.craftax.names import Block
from jaxenv.envs.craftax.tiles import read, recolour, tiles

# A wall, a stalagmite, a chest, a fountain, a table for enchanting, the necromancer and a grave.
_BLOCKS = """
SSSkSSSS pppppppp pppppppp pppBpppp ppproppp ppkkkkpp pppppppp
SSSkSSSS pppspppp pNNNNNNp ppBbBppp pprYorpp pkwwwwkp ppsssspp
kkkkkkkk pppsSppp pNNNNNNp pBpbpBpp ppprrppp pkrwwrkp psswsssp
SSSSSSSk ppssSppp pnnYYnnp pppbpppp kkkkkkkk ppkwwkpp pswwwssp
SSSSSSSk ppssSSpp pNNYYNNp sbbbbbbs pvvvvvvp pvvvvvvp psswsssp
kkkkkkkk psssSSpp pNNNNNNp sbbBbbbs pvvvvvvp wvvvvvvw psswsssp
SSSkSSSS psssSSSp pnnnnnnp ssssssss pkppppkp pvvvvvvp pssssssp
SSSkSSSS pppppppp pppppppp pppppppp pkppppkp vvvvvvvv nnnnnnnn
"""
# A torch, and ladders down and up.
_ITEMS = """
...o.... kkkkkkkk .N....N.
..oYo... kNkkkkNk .NNNNNN.
..oYo... kNNNNNNk .N....N.
...n.... kNkkkkNk .NNNNNN.
...n.... knnnnnnk .N....N.
...n.... knkkkknk .NNNNNN.
...n.... kkkkkkkk .N....N.
........ kkkkkkkk .N....N.
"""
# A bat, a snail, and a ball.
_MOVERS = """
........ ........ ........
v..vv..v ..NNN... ........
vv.rr.vv .NnnnN.k ...oo...
vvvvvvvv .NnNnN.y ..oYYo..
v.vvvv.v .NnNNNyy ..oYYo..
...vv... yyyyyyy. ...oo...
........ ........ ........
........ ........ ........
"""
# A torch, an arrow, a book, a bow, a potion, a star and armour. Each leaves room for its count.
_ICONS = """
..o..... ..www... vvvv.... .NN..... ..w..... ..Y..... s...s...
.oYo.... ...ww... vwwv.... .w.N.... .rrr.... YYYYY... sssss...
..n..... ..n.w... vvvv.... .w.N.... rrrrr... .YYY.... .sss....
..n..... .n...... vvvv.... .w.N.... rrrrr... .Y.Y.... .sss....
..n..... r....... wwww.... .NN..... .rrr.... ........ .sss....
........ ........ ........ ........ ........ ........ ........
........ ........ ........ ........ ........ ........ ........
........ ........ ........ ........ ........ ........ ........
"""
ITEM_ICONS = (
    *("mana", "xp", "dexterity", "strength", "intelligence", "wood", "stone", "coal", "iron"),
    *("diamond", "sapling", "sapphire", "ruby", "torches", "arrows", "books", "pickaxe", "sword"),
    *("bow", *POTIONS, "fireball", "iceball"),
)
# The colour of each species of monster, after the first.
_MONSTERS = "NgYsGoB"


@functools.cache
def blocks() -> np.ndarray:
    old = tiles("blocks")
    wall, stalagmite, chest, fountain, table, necromancer, grave = read(_BLOCKS)
    return np.stack(
        [
            *(*old, wall, recolour(old[Block.GRASS], g="k", G="S"), recolour(wall, k="G")),
            *(stalagmite, *(recolour(old[Block.DIAMOND], c=colour) for colour in "br")),
            *(chest, fountain, recolour(old[Block.GRASS], g="n", G="o")),
            *(recolour(old[Block.GRASS], g="B", G="w"), recolour(old[Block.SAND], y="s")),
            recolour(old[Block.TREE], g="n", G="o", n="k"),
            recolour(old[Block.PLANT], g="B", G="w", n="b"),
            *(table, recolour(table, r="b", o="B", Y="w"), necromancer),
            *(grave, recolour(grave, w="S"), recolour(grave, s="S")),
            recolour(necromancer, v="r"),
        ]
    )


@functools.cache
def items() -> np.ndarray:
    return read(_ITEMS)


@functools.cache
def creatures() -> np.ndarray:
    """Return a tile for each kind. Those of the passive species that do not exist are cows."""
    zombie, cow, skeleton, _ = tiles("kinds")
    return np.stack(
        [
            *(zombie, *(recolour(zombie, z=colour) for colour in _MONSTERS)),
            *(cow, *read(_MOVERS)[:2], *[cow] * 5),
            *(skeleton, *(recolour(skeleton, w=colour) for colour in _MONSTERS)),
        ]
    )


@functools.cache
def projectiles() -> np.ndarray:
    arrow, ball = tiles("kinds")[-1], read(_MOVERS)[-1]
    return np.stack(
        [
            *(arrow, recolour(arrow, n="w", r="k"), ball, recolour(ball, o="b", Y="w")),
            *(recolour(arrow, w="Y"), recolour(ball, o="G", Y="g")),
            *(recolour(ball, o="r"), recolour(ball, o="v", Y="B")),
        ]
    )


@functools.cache
def icons() -> np.ndarray:
    """Return those of health, food, drink and energy, then the `ITEM_ICONS`, and then armour."""
    old, (torch, arrow, book, bow, potion, star, armour) = tiles("icons"), read(_ICONS)
    drop, diamond, pickaxe, sword = old[[2, 8, 11, 14]]
    return np.stack(
        [
            *(*old[:4], recolour(drop, b="v"), *(recolour(star, Y=each) for each in "Ygrb")),
            *(*old[4:10], *(recolour(diamond, c=colour) for colour in "br")),
            *(torch, arrow, book, pickaxe, sword, bow),
            *(recolour(potion, r=colour) for colour in "rgbicY"),
            *(recolour(drop, b="o", B="Y"), recolour(drop, b="c", B="w"), armour),
        ]
    )
