"""Which colours an HD video has, if it does not say.

Video stores brightness and two colour differences, and a standard turns those into red, green and
blue. If the file names none, FFmpeg and PyAV take BT.601, while players such as VLC and QuickTime
take BT.709 for HD. A strong colour differs between the two by more than a test tolerates. The
target may have been cut with either kind of program, so both are tried.
"""

from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from sds_actors.readers.levels import Pixels, Values

if TYPE_CHECKING:
    from av import VideoFrame

# Bilinear, with accurate rounding, bit-exact, and full chroma. Otherwise pixels differ by CPU.
_EXACT = 2 | 0x40000 | 0x80000 | 0x2000
_UNSPECIFIED = 2  # FFmpeg's number for a colour space that the file does not name
_TOLERANCE = 12  # levels, as in a video's test by default
_GOOD, _CLEARLY_MORE = 0.9, 0.1  # shares of the target's pixels


def to_pixels(frame: "VideoFrame", as_bt709: bool = False) -> Values:
    depth = "gray16le" if frame.format.name.startswith("gray16") else "rgb24"
    standard = "ITU709" if as_bt709 else None
    pixels = frame.to_ndarray(format=depth, interpolation=_EXACT, src_colorspace=standard)
    return np.atleast_3d(pixels)


def is_in_doubt(frame: "VideoFrame") -> bool:
    is_hd = frame.width > 704 or frame.height > 576
    return (
        is_hd and frame.colorspace == _UNSPECIFIED and frame.format.name.startswith(("yuv", "nv"))
    )


def fits_bt709(
    target: Pixels, opaque: NDArray[np.bool_], frames: Iterable[tuple[Pixels, Pixels]]
) -> bool:
    """Whether the target matches clearly better under BT.709. Each frame comes as 601 and 709."""
    best = np.zeros(2)
    for pair in frames:
        if any(np.less(pair[0].shape, target.shape)):
            break
        row, column = _place_by_brightness(target, opaque, pair[0])
        windows = np.array([each[row:, column:][: len(target), : target.shape[1]] for each in pair])
        errors = np.abs(windows.astype(np.int16) - target).max(axis=-1)
        best = np.maximum(best, (errors[:, opaque] <= _TOLERANCE).mean(axis=1))
        if best.max() >= _GOOD:
            break
    return bool(best[1] > best[0] + _CLEARLY_MORE)


def _place_by_brightness(
    target: Pixels, opaque: NDArray[np.bool_], frame: Pixels
) -> tuple[int, int]:
    """Where the target's pattern is closest to the frame's, whatever their mean levels."""
    from scipy import fft

    patch, picture = target.mean(axis=-1), frame.mean(axis=-1)
    patch = (patch - patch[opaque].mean()) * opaque
    size = [fft.next_fast_len(side, real=True) for side in picture.shape]
    rows, columns = np.subtract(picture.shape, patch.shape) + 1

    def window_sums(
        values: NDArray[np.float64], weights: NDArray[np.float64]
    ) -> NDArray[np.float64]:
        spectrum = fft.rfft2(values, size) * fft.rfft2(weights, size).conj()
        return np.asarray(fft.irfft2(spectrum, size))[:rows, :columns]

    mask = opaque.astype(float)
    spread = window_sums(picture**2, mask) - window_sums(picture, mask) ** 2 / mask.sum()
    squared_error = spread - 2 * window_sums(picture, patch)  # less a constant
    row, column = divmod(int(squared_error.round(2).argmin()), int(columns))
    return row, column
