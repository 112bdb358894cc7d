"""One sensor's observations: lists of floats, or PNG files back to back."""

import io
import itertools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from PIL import Image

from jaxenv.specs import Box
from jaxenv.specs.leaves import Leaf, is_float

_UNCOMPRESSED, _PNG = 0, 1
_NO_PROPERTY = 1  # A channel axis's entry in dimension_properties; the other two have 2.
_PNG_SIGNATURE_BYTES, _CHUNK_FRAME_BYTES = 8, 12


class Sensor:
    """The layout that a sensor's first observation declares, to which all the rest must keep.

    A picture comes as bytes in the declared shape. It comes as floats from 0 to 1, as Unity's own
    are, if channels are averaged or the `wanted` spec has floats; and that spec may move its axis
    of channels to the other end.
    """

    def __init__(self, first: Any, channels: str | None, wanted: Leaf | None) -> None:
        self.layout = _layout(first)
        self.shape, compression, self.mapping = self.layout
        self.spec, self.is_png = Box(-np.inf, np.inf, self.shape), compression != _UNCOMPRESSED
        if not self.is_png:
            return
        if compression != _PNG or len(self.shape) != 3 or not all(self.shape):
            raise ValueError(f"cannot read compression type {compression} for shape {self.shape}")
        self.axis = _channel_axis(first, channels)
        self.depth = self.shape[self.axis]
        self.size = self.shape[1:] if self.axis == 0 else self.shape[:2]
        shapes = {0: (self.depth, *self.size), 2: (*self.size, self.depth)}
        if wanted and wanted.shape == shapes[2 - self.axis] != self.shape:
            self.axis = 2 - self.axis
        if self._averages() or (wanted and is_float(wanted.dtype)):
            self.spec = Box(0, 1, shapes[self.axis])
        else:
            self.spec = Box(0, 255, shapes[self.axis], np.uint8)

    def decode(self, observation: Any) -> np.ndarray:
        if (layout := _layout(observation)) != self.layout:
            raise ValueError(
                f"its shape, compression and channel mapping change from {self.layout} to {layout}"
            )
        if self.is_png:
            return np.moveaxis(self._picture(observation.compressed_data), 0, self.axis)
        values = np.array(observation.float_data.data[:], np.float32)
        if len(values) != math.prod(self.shape):
            raise ValueError(f"it has {len(values)} numbers for the shape {self.shape}")
        if not np.isfinite(values).all():
            raise ValueError("it has a number that is NaN or infinite")
        return values.reshape(self.shape)

    def _averages(self) -> bool:
        if not self.mapping:
            return self.depth == 1
        kept = [output for output in self.mapping if output != -1]
        if len(outputs := set(kept)) != self.depth or outputs != set(range(len(outputs))):
            raise ValueError(f"its channel mapping does not fill exactly {self.depth} channels")
        return len(kept) > self.depth

    def _picture(self, content: bytes) -> np.ndarray:
        """Return the picture with its channels first."""
        files = (_planes(png, self.size) for png in _split(content))
        if not self.mapping and self.depth == 1:
            return next(files).mean(axis=0, keepdims=True) / 255

        mapping = self.mapping or range(self.depth)
        planes = itertools.chain.from_iterable(files)
        sums, counts = np.zeros((self.depth, *self.size), np.uint32), np.zeros((self.depth, 1, 1))
        for output in mapping:
            if (plane := next(planes, None)) is None:
                raise ValueError(f"its PNG files have fewer than {len(mapping)} channels")
            if output != -1:
                sums[output] += plane
                counts[output] += 1
        if self.mapping and next(planes, None) is not None:
            raise ValueError(f"its PNG files have more than the {len(mapping)} channels mapped")
        return sums if self.spec.dtype == np.uint8 else sums / (255 * counts)


def _layout(observation: Any) -> tuple[tuple[int, ...], int, tuple[int, ...]]:
    mapping = observation.compressed_channel_mapping
    return tuple(observation.shape), observation.compression_type, tuple(mapping)


def _channel_axis(observation: Any, channels: str | None) -> int:
    """Tell (C, H, W) from (H, W, C). Unity changed from the second with no new version number."""
    if channels is not None:
        return 0 if channels == "first" else 2
    shape, size = tuple(observation.shape), _open(next(_split(observation.compressed_data))).size
    axes = [axis for axis, rest in ((0, shape[1:]), (2, shape[:2])) if rest == size[::-1]]
    if not axes:
        raise ValueError(f"a PNG of height and width {size[::-1]} does not fit the shape {shape}")
    if len(axes) > 1:
        properties = observation.dimension_properties
        axes = [axis for axis in axes if len(properties) == 3 and properties[axis] == _NO_PROPERTY]
    if len(axes) != 1:
        raise ValueError(f'the shape {shape} reads both ways; set channels to "first" or "last"')
    return axes[0]


def _split(content: bytes) -> Iterator[bytes]:
    """Yield at least one file, each ending with its IEND chunk or with the content."""
    start, position = 0, _PNG_SIGNATURE_BYTES
    while position < len(content):
        kind = content[position + 4 : position + 8]
        position += int.from_bytes(content[position : position + 4]) + _CHUNK_FRAME_BYTES
        if kind == b"IEND" and position < len(content):
            yield content[start:position]
            start, position = position, position + _PNG_SIGNATURE_BYTES
    yield content[start:]


def _open(png: bytes) -> Any:
    try:
        Image.open(io.BytesIO(png), formats=["PNG"]).verify()  # Decoding checks no checksum.
    except (OSError, SyntaxError, Image.DecompressionBombError):
        raise ValueError("it has a damaged PNG") from None
    return Image.open(io.BytesIO(png), formats=["PNG"])


def _planes(png: bytes, size: tuple[int, ...]) -> np.ndarray:
    image = _open(png)
    if image.size[::-1] != size or image.mode not in ("L", "LA", "RGB", "RGBA"):
        raise ValueError(
            f"expected an 8-bit PNG of height and width {size}, "
            f"got {image.size[::-1]} in mode {image.mode}"
        )
    return np.moveaxis(np.atleast_3d(np.asarray(image)), 2, 0)
