"""Stream the frames of an animation, a folder, an array or a video file."""

import re
from collections.abc import Callable, Generator
from contextlib import closing, suppress
from functools import partial
from importlib.util import find_spec
from itertools import islice, takewhile
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, UnidentifiedImageError

from sds_actors.core.media import open_film, open_picture, picture_formats
from sds_actors.errors import InputError
from sds_actors.readers import pictures, video_colours
from sds_actors.readers.levels import Pixels, Scale, Values
from sds_actors.readers.pictures import Picture, damaged, decoding

if TYPE_CHECKING:
    from av import VideoFrame
    from av.container import InputContainer

MAX_FRAMES = 1_000_000

_SETTING = "problem.file"
_LOOK_AHEAD, _LOOKS = 256, 8  # frames among which the target is sought to settle their colours

Frames = Generator[Values, None, None]


class Clip:
    """`count` frames of one size, read from `files` anew for each stream."""

    def __init__(
        self, decode: Callable[[], Frames], count: int, files: tuple[Path, ...], subject: str
    ) -> None:
        _check_count(count, subject)
        self.count = count
        self.files = files
        self._decode = decode
        self._subject = subject
        with closing(decode()) as stream:
            self.first = first = pictures.from_array(self._next(stream, 0)).pixels
        self.rows: int = first.shape[0]
        self.columns: int = first.shape[1]
        self.channels: int = first.shape[2]

    def frames(self, channels: int, scale: Scale = Scale()) -> Generator[Pixels, None, None]:  # noqa: B008
        """Yield exactly `count` frames of shape (rows, columns, channels)."""
        with closing(self._decode()) as stream:
            for index in range(self.count):
                frame = self._next(stream, index)
                if frame.shape[:2] != (self.rows, self.columns):
                    size = frame.shape[1], frame.shape[0]
                    raise _unequal(self._subject, f"frame {index}", size, (self.columns, self.rows))
                if frame.dtype != self.first.dtype:
                    raise InputError(
                        f"{self._subject}, in which frame {index} has another depth than the "
                        "first. Save all frames at one depth."
                    )
                yield pictures.with_channels(scale(frame), channels)

    def _next(self, stream: Frames, index: int) -> Values:
        with decoding(self._subject):
            frame = next(stream, None)
        if frame is None:
            raise damaged(self._subject, f"it ends after {index} of {self.count} frames")
        return frame


def open_video(source: Path | NDArray[Any], target: Picture | None = None) -> Clip:
    """Check and count the frames of a video, and read the first.

    If a film does not say how its colours are stored, they are taken to be as in the `target`.
    """
    if isinstance(source, np.ndarray):
        pictures.check_array(source, _SETTING, ("frames", "rows", "columns"))
        return Clip(partial(_array_frames, source), len(source), (), f"{_SETTING} is an array")
    subject = f"{_SETTING} is {source}"
    with decoding(subject):
        path = source.absolute()  # streams may start after a change of directory
        if path.is_dir():
            return _open_folder(path, subject)
        pictures.check_file(path, subject)
        if _is_picture(path):
            return _open_animation(path, subject)
        return _open_film(path, subject, target)


def _is_frame(path: Path) -> bool:
    """A damaged frame is known by its name, so that it is refused and not passed over."""
    if Image.registered_extensions().get(path.suffix.lower()) in picture_formats():
        return not path.is_dir()
    return path.is_file() and _is_picture(path)


def _is_picture(path: Path) -> bool:
    with suppress(UnidentifiedImageError, ValueError), path.open("rb") as file, open_picture(file):
        return True
    return False


def _array_frames(array: NDArray[Any]) -> Frames:
    for frame in array:
        yield pictures.from_array(frame).pixels


def _open_folder(folder: Path, subject: str) -> Clip:
    shown = (path for path in folder.iterdir() if not path.name.startswith("."))
    found = list(filter(_is_frame, shown))
    if not found:
        raise InputError(f"{subject}, a folder with no pictures. Put a PNG of each frame in it.")
    _check_count(len(found), subject)
    files = tuple(sorted(found, key=_natural_order))
    first = _stored_size(files[0])
    for path in files[1:]:
        # EXIF may yet swap the sides, and finding that out means decoding a PNG.
        if sorted(size := _stored_size(path)) != sorted(first):
            raise _unequal(subject, path.name, size, first)
    return Clip(partial(_folder_frames, files), len(files), files, subject)


def _natural_order(path: Path) -> tuple[list[int | str], str]:
    parts = re.split(r"(\d+)", path.stem.casefold())
    return [int(part) if part.isdecimal() else part for part in parts], path.name


def _stored_size(path: Path) -> tuple[int, int]:
    subject = f"A frame of {_SETTING} is {path}"
    pictures.check_file(path, subject)
    with decoding(subject), pictures.open_image(path, subject) as image:
        return image.size


def _folder_frames(files: tuple[Path, ...]) -> Frames:
    for path in files:
        yield pictures.read_picture(path, f"A frame of {_SETTING}").pixels


def _open_animation(path: Path, subject: str) -> Clip:
    indices = list(pictures.list_pages(path, subject, MAX_FRAMES))
    _check_count(len(indices), subject)
    with pictures.open_image(path, subject) as image:
        if image.format == "GIF":  # only decoding its last frame shows that it is cut short
            image.seek(indices[-1])
            image.load()
    return Clip(partial(_animation_frames, path, indices, subject), len(indices), (path,), subject)


def _animation_frames(path: Path, indices: list[int], subject: str) -> Frames:
    yield from (page.pixels for page in pictures.decode_pages(path, indices, subject))


def _open_film(path: Path, subject: str, target: Picture | None) -> Clip:
    if find_spec("av") is None:
        raise InputError(
            f"{subject}, and reading a video file needs the video extra. "
            "Install it with: pip install av"
        )
    if _is_cut_short(path, subject):
        raise damaged(subject, "it ends before its last frame does")
    with _container(path, subject) as container:
        count = _count_frames(container, subject)
    as_bt709 = target is not None and _suits_bt709(path, subject, count, target)
    return Clip(partial(_film_frames, path, subject, as_bt709), count, (path,), subject)


def _suits_bt709(path: Path, subject: str, count: int, target: Picture) -> bool:
    pixels = target.pixels
    if pixels.dtype != np.uint8 or pixels.shape[2] != 3:
        return False
    opaque = np.ones(pixels.shape[:2], bool) if target.opaque is None else target.opaque
    step = max(min(count, _LOOK_AHEAD) // _LOOKS, 1)
    with closing(_decoded(path, subject)) as frames:
        in_doubt = takewhile(lambda each: video_colours.is_in_doubt(each[0]), frames)
        pairs = (
            (
                _upright(video_colours.to_pixels(frame), turn),
                _upright(video_colours.to_pixels(frame, True), turn),
            )
            for frame, turn in islice(in_doubt, 0, _LOOK_AHEAD, step)
        )
        return bool(opaque.any()) and video_colours.fits_bt709(pixels, opaque, pairs)


def _container(path: Path, subject: str) -> "InputContainer":
    import av

    try:
        container = open_film(path)
    except av.FFmpegError as error:
        raise InputError(
            f"{subject}, which is corrupt, cut short or not a video. Give a video file such as "
            "an MP4 (not a playlist), a GIF, or a folder of frames."
        ) from error
    if not container.streams.video:
        container.close()
        raise InputError(
            f"{subject}, which has no video track, or is cut short. Give a whole video."
        )
    container.streams.video[0].codec_context.options = {"flags": "+bitexact"}
    return container


def _count_frames(container: "InputContainer", subject: str) -> int:
    stream = container.streams.video[0]
    pictures.check_size(stream.codec_context.height, stream.codec_context.width, subject)
    # Elsewhere a packet may be half a frame, or one that is never shown: only decoding tells.
    packet_per_frame = (
        container.format.name.startswith(("mov", "matroska")) and stream.codec_context.name != "vp8"
    )
    if not packet_per_frame:
        count = 0
        for count, _ in enumerate(container.decode(stream), 1):
            _check_count(count, subject)
        return count
    times, start = [], None
    for packet in container.demux(stream):
        if start is None:
            # A clip cut without re-encoding may open with packets that cannot be shown.
            start = next((frame.pts for frame in stream.decode(packet)), None)
        if packet.size and not packet.is_discard:
            times.append(packet.pts)
            _check_count(len(times), subject)
    return sum(time is None or start is None or time >= start for time in times)


def _film_frames(path: Path, subject: str, as_bt709: bool) -> Frames:
    with closing(_decoded(path, subject)) as frames:
        for frame, turn in frames:
            yield _upright(video_colours.to_pixels(frame, as_bt709), turn)


def _decoded(
    path: Path, subject: str
) -> Generator[tuple["VideoFrame", NDArray[np.int64]], None, None]:
    """Each frame, with the matrix that turns the film upright."""
    with _container(path, subject) as container:
        for index, frame in enumerate(container.decode(video=0)):
            if frame.is_corrupt:
                raise damaged(subject, f"frame {index} is damaged")
            pictures.check_size(frame.height, frame.width, subject)
            if index == 0:
                matrix = _display_matrix(frame)
            yield frame, matrix


def _display_matrix(frame: "VideoFrame") -> NDArray[np.int64]:
    """Return M such that (x, y) is shown at (x, y) M. `frame.rotation` would lose mirroring."""
    side_data: Any = frame.side_data  # its stubs omit look-up by name
    if (data := side_data.get("DISPLAYMATRIX")) is None:
        return np.eye(2, dtype=np.int64)
    return np.frombuffer(bytes(data), np.int32).reshape(3, 3)[:2, :2].astype(np.int64)


def _upright(pixels: Values, matrix: NDArray[np.int64]) -> Values:
    if abs(matrix[0, 1]) > abs(matrix[0, 0]):
        pixels, matrix = pixels.swapaxes(0, 1), matrix[::-1]
    return pixels[:: -1 if matrix[1, 1] < 0 else 1, :: -1 if matrix[0, 0] < 0 else 1]


def _is_cut_short(path: Path, subject: str) -> bool:
    """Decoding a cut file just stops early, but each kind of container leaves some evidence."""
    from av import logging

    level, skips = logging.get_level(), logging.get_skip_repeated()
    logging.set_level(logging.ERROR)
    logging.set_skip_repeated(False)
    try:
        with logging.Capture() as complaints, _container(path, subject) as container:
            stream, is_partial = container.streams.video[0], False
            for count, packet in enumerate(each for each in container.demux(stream) if each.size):
                _check_count(count // 2 + 1, subject)  # a packet may be half a frame
                is_partial = packet.is_corrupt
            last = stream.index_entries[-1] if len(stream.index_entries) else None
            return (
                is_partial
                or (last is not None and last.pos + last.size > path.stat().st_size)
                # av shortens an AVI's duration by the share of it that is missing.
                or (container.format.name == "avi" and 0 < (stream.duration or 0) < stream.frames)
                or any("ended prematurely" in words for _, _, words in complaints)
            )
    finally:
        logging.set_level(level)
        logging.set_skip_repeated(skips)


def _check_count(count: int, subject: str) -> None:
    if count == 0:
        raise InputError(
            f"{subject}, which has no frames, or is cut short. Save or fetch it again."
        )
    if count > MAX_FRAMES:
        raise InputError(
            f"{subject}, which is too long: the limit is {MAX_FRAMES:,} frames. Cut a clip from it."
        )


def _unequal(subject: str, name: str, size: tuple[int, int], first: tuple[int, int]) -> InputError:
    return InputError(
        f"{subject}, in which {name} is {size[0]} by {size[1]} pixels, but the first frame is "
        f"{first[0]} by {first[1]}. Give all frames one size."
    )
