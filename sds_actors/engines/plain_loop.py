"""`engine="python"`: the actors' own agents and scheduler, with each turn as a plain call."""

from sds_actors.agents.messages import Message
from sds_actors.assembly import Setup
from sds_actors.engines.python_swarm import PythonSwarm, blaming
from sds_actors.engines.scheduler import Scheduler
from sds_actors.monitor.history import Ints
from sds_actors.monitor.monitor import Monitor


class _Sent(list[Message]):
    send_nowait = list.append


class PlainLoop(PythonSwarm):
    def __init__(self, setup: Setup, level: int, watched: Ints) -> None:
        self._sent = _Sent()
        super().__init__(setup, level, watched, self._sent)
        self._scheduler = Scheduler(self.world, self.agents)

    def start(self) -> None:
        with blaming():
            for agent in self.agents:
                self.world.start(agent)

    def follow(self, monitor: Monitor) -> None:
        """Let time pass until the monitor has a reason to halt."""
        while not monitor.reason:
            self._run_until(monitor.next_stop(self))
            monitor.look(self, self._scheduler.now)
            self.journal.tidy()

    def _run_until(self, tick: int) -> None:
        agents, admits = self.agents, self.world.admits
        with blaming():
            for turns in self._scheduler.rounds(tick, self._sent):
                for to, messages in turns.items():
                    agent = agents[to]
                    for message in messages:
                        if admits(agent, message):
                            agent.receive(message)
