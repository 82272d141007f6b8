"""Stream the frames of an animation, a folder, an array or a video file."""

import os
import re
from collections.abc import Callable, Generator
from contextlib import closing
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from sds_actors.errors import InputError
from sds_actors.inputs import pictures
from sds_actors.inputs.pictures import Pixels, damaged, decoding

if TYPE_CHECKING:
    from av import VideoFrame
    from av.container import InputContainer

MAX_FRAMES = 1_000_000

_SETTING = "problem.file"
_PICTURE_SUFFIX = re.compile(r"\.(a?png|jpe?g|jfif|gif|bmp|tiff?|webp|p[bgpn]m)", re.IGNORECASE)
# Only formats that hold their own frames: a playlist would make av open other files or URLs.
_CONTAINERS = "mov,matroska,avi,mpegts,mpeg,mpegvideo,flv,ogg,asf,mxf,dv,yuv4mpegpipe,h264,hevc"

Frames = Generator[Pixels, None, None]


class Video:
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
            first = pictures.from_array(self._next(stream, 0)).pixels
        self.rows: int = first.shape[0]
        self.columns: int = first.shape[1]
        self.channels: int = first.shape[2]

    def frames(self, channels: int) -> Frames:
        """Yield exactly `count` frames of shape (rows, columns, channels)."""
        with closing(self._decode()) as stream:
            for index in range(self.count):
                frame = self._next(stream, index)
                if frame.shape[:2] != (self.rows, self.columns):
                    size = frame.shape[1], frame.shape[0]
                    raise _unequal(self._subject, f"frame {index}", size, (self.columns, self.rows))
                yield pictures.with_channels(frame, channels)

    def _next(self, stream: Frames, index: int) -> Pixels:
        with decoding(self._subject):
            frame = next(stream, None)
        if frame is None:
            raise damaged(self._subject, f"it ends after {index} of {self.count} frames")
        return frame


def open_video(source: Path | NDArray[Any]) -> Video:
    """Check and count the frames of a video, and read the first."""
    if isinstance(source, np.ndarray):
        pictures.check_array(source, _SETTING, ("frames", "rows", "columns"))
        return Video(partial(_array_frames, source), len(source), (), f"{_SETTING} is an array")
    subject = f"{_SETTING} is {source}"
    with decoding(subject):
        path = source.absolute()  # streams may start after a change of directory
        if path.is_dir():
            return _open_folder(path, subject)
        pictures.check_file(path, subject)
        with path.open("rb") as file:
            head = file.read(12)
            if _is_cut_short(file, head):
                raise damaged(subject, "it ends before its last frame does")
        if _PICTURE_SUFFIX.fullmatch(path.suffix) or head.startswith((b"GIF8", b"\x89PNG")):
            return _open_animation(path, subject)
        return _open_film(path, subject)


def _array_frames(array: NDArray[Any]) -> Frames:
    for frame in array:
        yield pictures.from_array(frame).pixels


def _open_folder(folder: Path, subject: str) -> Video:
    shown = (path for path in folder.iterdir() if not path.name.startswith("."))
    found = [path for path in shown if _PICTURE_SUFFIX.fullmatch(path.suffix) and not path.is_dir()]
    if not found:
        raise InputError(f"{subject}, a folder with no pictures. Put a PNG of each frame in it.")
    _check_count(len(found), subject)
    files = tuple(sorted(found, key=_natural_order))
    first = _stored_size(files[0])
    for path in files[1:]:
        # EXIF may yet swap the sides, and finding that out means decoding a PNG.
        if sorted(size := _stored_size(path)) != sorted(first):
            raise _unequal(subject, path.name, size, first)
    return Video(partial(_folder_frames, files), len(files), files, subject)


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


def _open_animation(path: Path, subject: str) -> Video:
    with pictures.open_image(path, subject) as image:
        image.verify()
    with pictures.open_image(path, subject) as image:
        # An APNG may open with a poster for viewers that cannot animate.
        first = 1 if image.info.get("default_image") else 0
        # The further pictures in a camera's JPEG are previews.
        indices = range(first, 1 if image.format == "MPO" else getattr(image, "n_frames", 1))
    return Video(partial(_animation_frames, path, indices, subject), len(indices), (path,), subject)


def _animation_frames(path: Path, indices: range, subject: str) -> Frames:
    with pictures.open_image(path, subject) as image:
        for index in indices:
            image.seek(index)
            yield pictures.from_image(image, subject).pixels


def _open_film(path: Path, subject: str) -> Video:
    if find_spec("av") is None:
        raise InputError(
            f"{subject}, and reading a video file needs the video extra. "
            "In the sds-actors checkout, run: pip install '.[video]'"
        )
    with _container(path, subject) as container:
        count = _count_frames(container, subject)
    return Video(partial(_film_frames, path, subject), count, (path,), subject)


def _container(path: Path, subject: str) -> "InputContainer":
    import av

    # Before version 19, av refuses a title that is not UTF-8; since then, it refuses this option.
    is_old = int(av.__version__.partition(".")[0]) < 19
    lenient: dict[str, Any] = {"metadata_errors": "replace"} if is_old else {}
    try:
        container: InputContainer = av.open(
            f"file:{path}",
            container_options={"format_whitelist": _CONTAINERS, "protocol_whitelist": "file"},
            options={"max_pixels": str(pictures.MAX_PIXELS)},
            **lenient,
        )
    except av.FFmpegError as error:
        raise InputError(
            f"{subject}, which is corrupt, cut short or not a video. Give a video file such as "
            "an MP4 (not a playlist), a GIF, or a folder of frames."
        ) from error
    if not container.streams.video:
        container.close()
        raise InputError(f"{subject}, which has no video track. Give a file that has one.")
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


def _film_frames(path: Path, subject: str) -> Frames:
    with _container(path, subject) as container:
        for index, frame in enumerate(container.decode(video=0)):
            if frame.is_corrupt:
                raise damaged(subject, f"frame {index} is damaged")
            pictures.check_size(frame.height, frame.width, subject)
            if index == 0:
                matrix = _display_matrix(frame)
            yield _upright(frame.to_ndarray(format="rgb24").view(np.uint8), matrix)


def _display_matrix(frame: "VideoFrame") -> NDArray[np.int64]:
    """Return M such that (x, y) is shown at (x, y) M. `frame.rotation` would lose mirroring."""
    side_data: Any = frame.side_data  # its stubs omit look-up by name
    if (data := side_data.get("DISPLAYMATRIX")) is None:
        return np.eye(2, dtype=np.int64)
    return np.frombuffer(bytes(data), np.int32).reshape(3, 3)[:2, :2].astype(np.int64)


def _upright(pixels: Pixels, matrix: NDArray[np.int64]) -> Pixels:
    if abs(matrix[0, 1]) > abs(matrix[0, 0]):
        pixels, matrix = pixels.swapaxes(0, 1), matrix[::-1]
    return pixels[:: -1 if matrix[1, 1] < 0 else 1, :: -1 if matrix[0, 0] < 0 else 1]


def _is_cut_short(file: BinaryIO, head: bytes) -> bool:
    """Check a file's own account of its length: Pillow and av just stop early, without a word."""
    size = os.fstat(file.fileno()).st_size
    if head.startswith(b"GIF8"):
        return not _gif_has_trailer(file)
    if head.startswith(b"RIFF"):  # AVI and WebP; a streamed file leaves its length at the maximum
        return size < 8 + int.from_bytes(head[4:8], "little") < 2**32
    if head.startswith(b"\x1a\x45\xdf\xa3"):
        return size < _matroska_length(file)
    return head[4:8] == b"ftyp" and size < _mp4_length(file)


def _gif_has_trailer(file: BinaryIO) -> bool:
    def skip_palette(flags: int) -> None:
        file.seek(6 << (flags & 7) if flags & 128 else 0, os.SEEK_CUR)

    file.seek(10)
    skip_palette(int.from_bytes(file.read(3)[:1]))
    while (kind := file.read(1)) not in (b"", b";"):
        if kind == b",":
            skip_palette(int.from_bytes(file.read(9)[8:]))
        if kind in b",!":
            file.read(1)
            while length := int.from_bytes(file.read(1)):
                file.seek(length, os.SEEK_CUR)
    return kind == b";"


def _matroska_length(file: BinaryIO) -> int:
    end = 0
    for _ in ("header", "segment"):
        file.seek(end + 4)
        field = file.read(8)
        width = 9 - int.from_bytes(field[:1]).bit_length()
        unknown = (1 << 7 * width) - 1  # what a live recording writes
        length = int.from_bytes(field[:width]) & unknown
        end += 4 + width + (0 if length == unknown else length)
    return end


def _mp4_length(file: BinaryIO) -> int:
    """Return where the last box of frames ends. Phones append other things after it."""
    start = end = 0
    file.seek(0)
    while len(box := file.read(16)) >= 8:
        length = int.from_bytes(box[8:] if box[:4] == b"\0\0\0\1" else box[:4])
        if length < 8:
            break
        start += length
        if box[4:8] in (b"mdat", b"moof", b"moov"):
            end = start
        file.seek(min(start, os.fstat(file.fileno()).st_size))
    return end


def _check_count(count: int, subject: str) -> None:
    if count == 0:
        raise InputError(f"{subject}, which has no frames. Save or fetch it again.")
    if count > MAX_FRAMES:
        raise InputError(
            f"{subject}, which is too long: the limit is {MAX_FRAMES:,} frames. Cut a clip from it."
        )


def _unequal(subject: str, name: str, size: tuple[int, int], first: tuple[int, int]) -> InputError:
    return InputError(
        f"{subject}, in which {name} is {size[0]} by {size[1]} pixels, but the first frame is "
        f"{first[0]} by {first[1]}. Give all frames one size."
    )
