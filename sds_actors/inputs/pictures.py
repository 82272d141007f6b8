"""Turn a picture file or an array into 8-bit grey or colour pixels."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageFile, ImageOps, UnidentifiedImageError

from sds_actors.errors import InputError

MAX_PIXELS = 120_000_000

# Not all that Pillow knows: it reads EPS, for one, by running Ghostscript.
FORMATS = ("PNG", "JPEG", "GIF", "BMP", "TIFF", "WEBP", "PPM")

Pixels = NDArray[np.uint8]


@dataclass(frozen=True)
class Picture:
    """Pixels as (rows, columns, 1 or 3), and which are opaque, or None if all are."""

    pixels: Pixels
    opaque: NDArray[np.bool_] | None


def read_picture(source: Path | NDArray[Any], setting: str) -> Picture:
    """Read a picture, upright. `setting` names it in messages."""
    if isinstance(source, np.ndarray):
        check_array(source, setting, ("rows", "columns"))
        return from_array(source)
    subject = f"{setting} is {source}"
    check_file(source, subject)
    with decoding(subject):
        # Loading alone skips a PNG's checksums, and verifying uses the image up.
        with open_image(source, subject) as image:
            image.verify()
        with open_image(source, subject) as image:
            return from_image(image, subject)


def with_channels(pixels: Pixels, channels: int) -> Pixels:
    """Return the pixels in grey (1 channel) or colour (3)."""
    if pixels.shape[2] == channels:
        return np.ascontiguousarray(pixels)
    if channels == 3:
        return np.repeat(pixels, 3, axis=2)
    return np.array(Image.fromarray(pixels).convert("L"))[:, :, np.newaxis]


def check_file(path: Path, subject: str) -> None:
    """Refuse what is missing, empty or no file. `subject` opens the message."""
    with decoding(subject):
        size = path.stat().st_size
    if not path.is_file():
        raise InputError(f"{subject}, which is not a file. Give the path of a file.")
    if size == 0:
        raise InputError(f"{subject}, which is empty. Save or fetch it again.")


def check_size(rows: int, columns: int, subject: str) -> None:
    """Refuse a picture of more than MAX_PIXELS."""
    if rows * columns > MAX_PIXELS:
        raise _too_large(subject)


def check_array(array: NDArray[Any], setting: str, axes: tuple[str, ...]) -> None:
    """Refuse an array that is not brightnesses along `axes`, with or without channels."""
    subject = f"{setting} is an array of shape {array.shape}"
    if array.ndim < len(axes) or array.shape[len(axes) :] not in [(), (1,), (3,), (4,)]:
        raise InputError(
            f"{subject}. Give ({', '.join(axes)}), or add a last axis of 1, 3 or 4 channels."
        )
    if array.size == 0:
        raise InputError(f"{subject}, which is empty. Give at least one pixel.")
    check_size(array.shape[len(axes) - 2], array.shape[len(axes) - 1], subject)
    if array.dtype.kind not in "buif":
        raise InputError(f"{setting} is an array of {array.dtype}. Give numbers, such as uint8.")
    if array.dtype not in (np.uint8, np.bool_):
        _check_range(array, 1 if array.dtype.kind == "f" else 255, f"{setting} is an array")


def from_array(array: NDArray[Any]) -> Picture:
    """Copy an array that has passed `check_array`."""
    if array.dtype.kind in "bf":
        array = np.rint(array * np.float32(255))
    pixels = np.atleast_3d(np.array(array, np.uint8, order="C"))
    if pixels.shape[2] == 1:
        return Picture(pixels, None)
    tinted = (pixels[:, :, 0] != pixels[:, :, 1]) | (pixels[:, :, 0] != pixels[:, :, 2])
    opaque = None
    if pixels.shape[2] == 4 and (alpha := pixels[:, :, 3]).min() < 255:
        opaque = alpha == 255
        tinted &= alpha > 0  # editors leave any colour under invisible pixels
    return Picture(with_channels(pixels[:, :, :3], 3 if tinted.any() else 1), opaque)


@contextmanager
def open_image(path: Path, subject: str) -> Iterator[ImageFile.ImageFile]:
    """Read a picture's header. Call this inside `decoding`."""
    # Given a name, Pillow maps a raw TIFF into memory, and scrambles it if EXIF turns it.
    with path.open("rb") as file, Image.open(file, formats=FORMATS) as image:
        check_size(image.height, image.width, subject)
        yield image


def from_image(image: ImageFile.ImageFile, subject: str) -> Picture:
    """Decode the current frame of an open picture. Call this inside `decoding`."""
    check_size(image.height, image.width, subject)
    _rescale_transparent_colour(image)
    upright = ImageOps.exif_transpose(image)
    if upright.mode == "F":
        values = np.asarray(upright)
        _check_range(values, 1, subject)
        return from_array(values)
    if upright.mode.startswith("I"):
        # Pillow would clip these at 255. Keep the high byte, as it does for 16-bit colour.
        values = np.asarray(upright)
        _check_range(values, 65535, subject)
        pixels = from_array(values >> 8).pixels
        if "transparency" not in upright.info:  # numpy 2.1 can crash on comparing with -1
            return Picture(pixels, None)
        opaque = values != upright.info["transparency"]
        return Picture(pixels, None if opaque.all() else opaque)
    plain = "L" if upright.mode in ("1", "L") else "RGB"
    mode = "RGBA" if upright.has_transparency_data else plain
    return from_array(np.asarray(upright if upright.mode == mode else upright.convert(mode)))


@contextmanager
def decoding(subject: str) -> Iterator[None]:
    """Turn what a decoder raises into an InputError. Never yield a frame inside this."""
    try:
        # Pillow warns of odd metadata, and of sizes that MAX_PIXELS already rules on.
        with warnings.catch_warnings(action="ignore"):
            yield
    except InputError:
        raise
    except Image.DecompressionBombError as error:
        raise _too_large(subject) from error
    except UnidentifiedImageError as error:
        raise InputError(
            f"{subject}, which is corrupt, cut short or not a picture. "
            f"Save it as one of {', '.join(FORMATS)}."
        ) from error
    except (FileNotFoundError, NotADirectoryError, PermissionError) as error:
        raise InputError(
            f"{subject}, which cannot be read: {error.strerror}. Check the path."
        ) from error
    except MemoryError as error:
        raise InputError(f"{subject}, which is corrupt or too large for memory.") from error
    except Exception as error:  # on damaged bytes Pillow raises anything, down to IndexError
        raise damaged(subject, getattr(error, "strerror", None) or str(error)) from error


def damaged(subject: str, cause: str) -> InputError:
    """Word the error for a file that cannot be decoded."""
    return InputError(
        f"{subject}, which is corrupt or cut short ({cause}). Save or fetch it again."
    )


def _rescale_transparent_colour(image: ImageFile.ImageFile) -> None:
    """Pillow brings a PNG's pixels to 8 bits, but leaves its tRNS colour at the file's depth."""
    if image.format != "PNG" or image.tell() > 0 or "transparency" not in image.info:
        return
    colour, depth = image.info["transparency"], image.tile[0][3]
    if depth == "RGB;16B":
        image.info["transparency"] = tuple(value >> 8 for value in colour)
    elif depth in ("L;2", "L;4"):
        image.info["transparency"] = colour * (85 if depth == "L;2" else 17)


def _check_range(values: NDArray[Any], white: int, subject: str) -> None:
    low, high = values.min(), values.max()
    if not 0 <= low <= high <= white:
        raise InputError(
            f"{subject}, with values from {low} to {high}, but {values.dtype} pixels run from "
            f"0 to {white}. Rescale them, or convert them to uint8."
        )


def _too_large(subject: str) -> InputError:
    return InputError(
        f"{subject}, which is too large: the limit is {MAX_PIXELS:,} pixels. Crop or shrink it."
    )
