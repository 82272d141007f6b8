"""What agents note for the log, as rows of integers."""

# tick, agent, happening, peer, mapping, kind of message, question number, detail
Row = tuple[int, int, int, int, int, int, int, int]
COLUMNS = 8

SAMPLES, CHANGES, MESSAGES = range(3)
LEVELS = ("samples", "changes", "messages")

ACTIVATE, DEACTIVATE, RECRUIT, CRASH, RECOVER, TEST, SEND, DELIVER, DROP, TIME_OUT = range(10)

# Why an agent deactivates.
FAILED, RELATED, RELEASED, CRASHED, VARIED = range(5)
CAUSES = ("test", "relate", "release", "crash", "variant")
