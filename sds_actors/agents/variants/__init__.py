"""The built-in variants. Each is written on `Variant`, as a user's own would be."""

from sds_actors.agents.traits import name_of
from sds_actors.agents.variant import DEFINED, Variant
from sds_actors.agents.variants.faulty import Liar, Mute, Zealot
from sds_actors.agents.variants.pacing import EvenPace
from sds_actors.agents.variants.quorum import Quorum
from sds_actors.agents.variants.recruitment import Active, Dual, Hermit, SeveralPeers
from sds_actors.agents.variants.rivals import CrossInhibition, Majority, Voter
from sds_actors.agents.variants.testing import Optimist
from sds_actors.core.code import is_ours

LIBRARY: dict[str, type[Variant]] = {
    name_of(cls): cls
    for cls in (
        *(Active, Dual, SeveralPeers, Hermit, Optimist, Quorum, EvenPace),
        *(Voter, Majority, CrossInhibition),
        *(Liar, Mute, Zealot),
    )
}


def known() -> dict[str, type[Variant]]:
    """The library, and users' variants that this process has defined, by name."""
    own = {name_of(cls): cls for cls in DEFINED.values() if not is_ours(cls)}
    return own | LIBRARY
