"""What a researcher would write in place of this package, made as fast as plain code allows.

Each searches `text` for `target`, and returns its cycles and its last activation. None keeps a
log, a monitor or a fingerprint.
"""

from heapq import heapify, heappop, heappush
from math import log
from random import Random

import numpy as np
import simpy

LOSS, QUICKEST, SLOWEST, TIMEOUT = 0.05, 0.01, 0.05, 0.2


def with_simpy(text, target, agents, duration):
    """An agent is two processes and a Store. A message is a callback, which beats a process."""
    env, rng, places = simpy.Environment(), Random(1), len(text) - len(target) + 1
    held, answers = [None] * agents, [None] * agents
    stores, cycles = [simpy.Store(env) for _ in range(agents)], [0]

    def post(store, asker, mapping):
        if rng.random() >= LOSS:
            delay = env.timeout(rng.uniform(QUICKEST, SLOWEST))
            delay.callbacks.append(lambda _: store.put((asker, mapping)))

    def listen(me):
        while True:
            asker, mapping = yield stores[me].get()
            if asker is not None:
                post(stores[asker], None, held[me])
            elif answers[me] is not None and not answers[me].triggered:
                answers[me].succeed(mapping)

    def cycle(me):
        while True:
            yield env.timeout(rng.expovariate(1))
            mapping = held[me]
            if mapping is None:
                answers[me] = answer = env.event()
                post(stores[rng.randrange(agents)], me, None)
                yield answer | env.timeout(TIMEOUT)
                mapping, answers[me] = answer.value if answer.triggered else None, None
                if mapping is None:
                    mapping = rng.randrange(places)
            offset = rng.randrange(len(target))
            held[me] = mapping if text[mapping + offset] == target[offset] else None
            cycles[0] += 1

    for me in range(agents):
        env.process(listen(me))
        env.process(cycle(me))
    env.run(duration)
    return cycles[0], 1 - held.count(None) / agents


def with_heapq(text, target, agents, duration):
    beat, question, outcome = range(3)
    rng, places, width = Random(1), len(text) - len(target) + 1, SLOWEST - QUICKEST
    uniform = rng.random
    held, turns, cycles = [-1] * agents, [0] * agents, 0
    events = [(-log(1 - uniform()), beat, me, 0, -1) for me in range(agents)]
    heapify(events)
    while True:
        time, what, me, turn, mapping = heappop(events)
        if time > duration:
            break
        if what == question:
            if uniform() >= LOSS:
                shown = held[int(uniform() * agents)]
                heappush(events, (time + QUICKEST + width * uniform(), outcome, me, turn, shown))
        elif what == beat and held[me] < 0:
            heappush(events, (time + TIMEOUT, outcome, me, turns[me], -1))
            if uniform() >= LOSS:
                heappush(events, (time + QUICKEST + width * uniform(), question, me, turns[me], -1))
        elif what == beat or turn == turns[me]:
            mapping = held[me] if what == beat else mapping
            if mapping < 0:
                mapping = int(uniform() * places)
            offset = int(uniform() * len(target))
            held[me] = mapping if text[mapping + offset] == target[offset] else -1
            turns[me] += 1
            cycles += 1
            heappush(events, (time - log(1 - uniform()), beat, me, 0, -1))
    return cycles, 1 - held.count(-1) / agents


def with_numpy(text, target, agents, iterations):
    """Lock-step, with no messages."""
    rng, places = np.random.default_rng(1), len(text) - len(target) + 1
    text, target = np.frombuffer(text.encode(), np.uint8), np.frombuffer(target.encode(), np.uint8)
    mappings, passed = np.zeros(agents, np.int64), np.zeros(agents, bool)
    for _ in range(iterations):
        peers, fresh = rng.integers(agents, size=agents), rng.integers(places, size=agents)
        mappings = np.where(passed, mappings, np.where(passed[peers], mappings[peers], fresh))
        offsets = rng.integers(len(target), size=agents)
        passed = text[mappings + offsets] == target[offsets]
    return agents * iterations, passed.mean()
