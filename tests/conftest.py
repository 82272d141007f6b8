"""Fixtures that tests of several areas share."""

import signal

import pytest

_quickly_compiled = {}  # in place of the programs that the process keeps


@pytest.fixture
def default_ctrl_c():
    """Python's own handler, which a shell's background job lacks. The test must put it back."""
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    assert signal.signal(signal.SIGINT, usual) is signal.default_int_handler


@pytest.fixture
def quick_compiles(monkeypatch):
    """For tests of what compiled code means: LLVM optimises as usual, but inlines as it sees fit.

    The product inlines nearly everything, which takes most of a compile and buys only speed. These
    slower programs reach neither the disk nor other tests. The conformance tests, the worst stacks,
    the examples and the manual run programs as users get them.
    """
    import llvmlite.binding as llvm

    from sds_actors.core.digest import source_digest
    from sds_actors.engines.compiled import cache
    from sds_actors.engines.compiled.compiler.machine_code import WholeProgram

    optimise, write = WholeProgram._optimize_final_module, cache._write

    def optimise_freely(program):
        text = str(program._final_module).replace(" alwaysinline", " inlinehint")
        program._final_module = llvm.parse_assembly(text)
        optimise(program)

    def write_only_the_stock(key, data):
        if key == source_digest():
            write(key, data)

    monkeypatch.setattr(WholeProgram, "_optimize_final_module", optimise_freely)
    monkeypatch.setattr(cache, "_write", write_only_the_stock)
    monkeypatch.setattr(cache, "_loaded", _quickly_compiled)
