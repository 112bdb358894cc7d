"""Writes .demo files straight from the wire format, sharing no code with the reader."""

import io
import struct

import numpy as np
from PIL import Image


def varint(number):
    number %= 2**64
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def framed(content):
    return varint(len(content)) + content


def nested(field, content):
    return varint(field * 8 + 2) + framed(content)


def whole(field, number):
    return varint(field * 8) + varint(int(number))


def wholes(field, numbers):
    return nested(field, b"".join(varint(int(number)) for number in numbers))


def floats(field, numbers):
    return nested(field, np.asarray(numbers, "<f4").tobytes())


def vector(values, shape=None):
    # An unpacked repeat, which a reader must accept as well.
    sizes = b"".join(whole(1, size) for size in shape or np.shape(values))
    return sizes + nested(4, floats(1, values))


def picture(shape, *images, mapping=(), properties=()):
    def png(pixels):
        Image.fromarray(pixels).save(file := io.BytesIO(), "PNG")
        return file.getvalue()

    content = nested(3, b"".join(map(png, images)))
    return wholes(1, shape) + whole(2, 1) + content + wholes(5, mapping) + wholes(6, properties)


def real(field, number):
    return varint(field * 8 + 5) + struct.pack("<f", number)


def record(
    observations,
    action=b"",
    reward=0,
    done=False,
    interrupted=False,
    id=-7,
    mask=(),
    group_reward=0,
):
    info = real(7, reward) + whole(8, done) + whole(9, interrupted) + real(15, group_reward)
    info += whole(10, id) + wholes(11, mask) + b"".join(nested(13, part) for part in observations)
    return nested(1, info) + nested(2, action)


def old_action(*values):
    return floats(1, values)


def new_action(continuous, discrete):
    return floats(6, continuous) + wholes(7, discrete)


def old_brain(*sizes, continuous=False):
    return whole(1, 99) + wholes(3, sizes) + whole(6, continuous)


def new_brain(continuous, branches):
    return nested(9, whole(1, continuous) + whole(2, len(branches)) + wholes(3, branches))


def demo(brain, records, trailer=True, version=1, count=None):
    meta = (
        whole(1, version) + nested(2, b"toy") + whole(3, len(records) if count is None else count)
    )
    body = b"".join(map(framed, [brain, *records]))
    return framed(meta).ljust(33, b"\0") + body + meta * trailer
