"""What becomes of a message."""

ARRIVES, LOST, LATE, PARTITIONED, LINK_DOWN, NO_CONTACT, RECEIVER_DOWN, OVERFLOW = range(8)
FATES = ("delivered", "lost", "late", "partition", "link-down", "no-contact", "crashed", "overflow")
