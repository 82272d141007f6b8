"""Keeping workers of another release out of a sweep, whose tables would then mix two models."""

import hashlib
from pathlib import Path

from sds_actors.core.version import __version__
from sds_actors.errors import InputError
from sds_actors.study.jobs import Job, Row, work


def _sources() -> str:
    """Two checkouts can differ and still have one version number."""
    package = Path(__file__).parents[1]
    texts = sorted(file.read_bytes().replace(b"\r", b"") for file in package.rglob("*.py"))
    return hashlib.sha256(b"".join(texts)).hexdigest()[:8]


RELEASE = f"{__version__} (source {_sources()})"  # as loaded, since a worker may outlive an upgrade


def work_as(release: str, job: Job) -> list[Row]:
    if release != RELEASE:
        raise InputError(
            f"A worker has sds-actors {RELEASE}, but this sweep has {release}. Install the same "
            "on every worker and restart it. The finished runs are stored, and the sweep resumes."
        )
    return work(job)
