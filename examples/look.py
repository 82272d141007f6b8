"""The classic walk-through: three agents look for LOOK, with their random choices scripted."""

from sds_actors import Scenario, Variant, simulate

# For each turn and agent: the mapping it draws if it has to explore, and the offset it tests.
DRAWS = [(7, 23, 36), (2, 12, 28), (None, None, None), (None, None, None)]
OFFSETS = [(0, 2, 1), (2, 1, 2), (0, 2, 2), (3, 1, 0)]

turns = [[None] * 3 for _ in OFFSETS]


class Scripted(Variant):
    turn = 0

    def peer(self, now):
        return (self.id + 1) % 3

    def explore(self):
        self.mapping = DRAWS[self.turn][self.id]

    def offset(self):
        return OFFSETS[self.turn][self.id]

    def test(self):
        passed = super().test()
        turns[self.turn][self.id] = (self.mapping, passed)
        self.turn += 1
        return passed


simulate(
    Scenario(
        agents=3,
        problem={"space": "ALLFOODSAREGOODANDTASTEYIFYOULOOKHUNGRYENOUGH", "target": "LOOK"},
        protocol={"variant": Scripted},
        clock={"kind": "lockstep"},
        halt={"rule": "time", "max_time": len(OFFSETS)},
    )
)
for turn, agents in enumerate(turns, 1):
    states = (f"{mapping:2} {'active' if passed else '-':6}" for mapping, passed in agents)
    print(f"Turn {turn}:", " | ".join(states))
