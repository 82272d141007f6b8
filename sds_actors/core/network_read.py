"""What was read from a graph or trace that the user gave."""

from typing import Any, NamedTuple, Self


class NetworkRead(NamedTuple):
    agents: int
    links: int  # in a trace, the pairs that ever meet
    directed: bool = False
    attributes: tuple[str, ...] = ()  # of "latency" and "loss", those that links have
    contacts: int | None = None
    span: float | None = None  # from the first contact's start to the last end, in the file's time

    @classmethod
    def of(cls, record: dict[str, Any]) -> Self:
        """From a log's header. Raises TypeError, ValueError or KeyError if that is damaged."""
        own = tuple(name for name in ("latency", "loss") if name in record["attributes"])
        read = cls(int(record["agents"]), int(record["links"]), bool(record["directed"]), own)
        if record["contacts"] is None:
            return read
        return read._replace(contacts=int(record["contacts"]), span=float(record["span"]))

    def to_dict(self) -> dict[str, Any]:
        return self._asdict() | {"attributes": list(self.attributes)}
