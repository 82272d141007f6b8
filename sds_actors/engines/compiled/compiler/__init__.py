"""Compiles the engine's classes and a user's, as they are written, into one program.

numba compiles functions, and knows nothing of ordinary objects. This package teaches it:

1. `layout.py`, one level up, gives each object a `Shape`, which is a C struct. Here an object's
   type is a `View` of its shape, so `self.mapping` is a load at a known offset (`views.py`).
2. `building.py` starts at the loop's `run`. When type inference meets a call, it compiles the
   function for those argument types. Which method a call means is known by then, also for
   `super()` (`supers.py`), so nothing is looked up as the program runs.
3. `pipeline.py` takes one function from bytecode to LLVM's instructions, by way of `inference.py`
   and `lowering.py`. A few functions have no Python body, and are in `intrinsics.py`.
   Most of the engine's functions are as they were in an earlier compile (`reuse.py`).
4. All functions go into one library, which LLVM inlines and optimises once (`machine_code.py`).

A function is compiled in one of three dialects. The engine's own code is trusted, and has no
checks. A helper under `@njit` runs under numba's rules on the actors, so it does here too. For the
rest of a user's code, one thing must stay true:

    It gives Python's result, or raises, or is refused. It never goes on with another result.

`numbers.py` and `bodies.py` give the results. Of NumPy, only what `exact.py` lists is compiled, and
`through.py` has NumPy itself do the rest. `refusals.py` refuses, and `complaints.py` words the
refusal. Each refusal names a repair that compiles. `tests/engines/test_differences.py` holds this.

Only this package may touch what numba does not document, and each file says at its top what it
relies on. A process that finds its program on disk imports `machine_code.py` alone.
"""
