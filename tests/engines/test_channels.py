"""The inbox and the outbox keep the promises of a trio channel."""

import pytest
import trio
from trio.testing import assert_checkpoints, wait_all_tasks_blocked

from sds_actors.engines.actors.channels import Inbox, Outbox


async def test_it_gives_what_is_sent_until_it_is_ended():
    inbox, received = Inbox(), []

    async def read():
        received.extend([each async for each in inbox])

    async with trio.open_nursery() as nursery:
        nursery.start_soon(read)
        for messages in (["a"], ["b", "c"]):
            await wait_all_tasks_blocked()
            inbox.send_nowait(messages)
        await wait_all_tasks_blocked()
        inbox.end()
    assert received == [["a"], ["b", "c"]]
    with assert_checkpoints():
        await read()


async def test_a_cancelled_receive_did_not_happen():
    inbox = Inbox()
    with trio.CancelScope() as scope:
        scope.cancel()
        await inbox.receive()
    assert scope.cancelled_caught
    with pytest.raises(trio.WouldBlock):
        inbox.send_nowait(["a"])


@pytest.mark.parametrize("error", [trio.ClosedResourceError, trio.EndOfChannel])
async def test_a_waiting_task_keeps_others_out_and_learns_of_the_end(error):
    inbox = Inbox()

    async def wait():
        with pytest.raises(error):
            await inbox.receive()

    async with trio.open_nursery() as nursery:
        nursery.start_soon(wait)
        await wait_all_tasks_blocked()
        with pytest.raises(trio.BusyResourceError):
            await inbox.receive()
        inbox.end() if error is trio.EndOfChannel else await inbox.aclose()
    await wait()


async def test_the_outbox_gives_a_round_once_every_turn_has_ended():
    async def take_turn(message):
        await wait_all_tasks_blocked()
        outbox.send_nowait(message)
        outbox.end_turn()

    async with Outbox(2) as outbox, trio.open_nursery() as nursery:
        outbox.send_nowait("a")
        outbox.end_turn()
        with trio.move_on_after(0):
            await outbox.receive()
        nursery.start_soon(take_turn, "b")
        assert await outbox.receive() == ["a", "b"]
        with assert_checkpoints():
            assert await outbox.receive() == []
    with pytest.raises(trio.ClosedResourceError):
        await outbox.receive()
