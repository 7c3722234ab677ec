"""Threads, processes, memory, other CPUs, and what an import costs."""

import math
import multiprocessing
import os
import subprocess
import sys
import tracemalloc
import weakref
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest

import npuops

from cases import ctc_batch

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs fork and resource limits")


def everything(_=None):
    """The bits of every threaded kernel's result."""
    rng = np.random.default_rng(0)
    x = rng.random((700, 900), np.float32)
    results = [f(x, axis) for f in (npuops.sum, npuops.logsumexp) for axis in (None, 0, 1)]
    results += [npuops.reciprocal(x), npuops.kl_div(x, x), npuops.kl_div(x, x, "none")]
    results += npuops.ctc_loss_and_grad(*ctc_batch(rng, 200, 16, 30, 40))
    return b"".join(result.tobytes() for result in results)


def python(code, **environment):
    command = [sys.executable, "-c", code]
    done = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


@pytest.mark.parametrize("count", [1, 3, 8])
def test_the_thread_count_changes_no_bit(count):
    before, expected = npuops.get_num_threads(), everything()
    npuops.set_num_threads(count)
    try:
        assert everything() == expected
    finally:
        npuops.set_num_threads(before)


def test_the_thread_count_can_be_set_outside():
    assert python("import npuops; print(npuops.get_num_threads())", NPUOPS_NUM_THREADS="5") == "5"
    with pytest.raises(ValueError, match="1 or more"):
        npuops.set_num_threads(0)


def test_eight_callers_at_once_get_the_same_bits():
    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(everything, range(64))) == {everything()}


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("method", multiprocessing.get_all_start_methods())
def test_workers_started_after_use_get_the_same_bits(method):
    expected = everything()
    with ProcessPoolExecutor(2, multiprocessing.get_context(method)) as pool:
        assert set(pool.map(everything, range(4), timeout=300)) == {expected}


@pytest.mark.parametrize(
    "call",
    [
        lambda x: npuops.sum(x, 0),
        lambda x: npuops.sum(x.T, dtype="float64"),
        lambda x: npuops.sum(x.view(np.int8)),
        lambda x: npuops.logsumexp(x.view(np.float16)),
        lambda x: npuops.kl_div(x, x[0]),
        lambda x: npuops.ctc_loss(x, np.arange(1, 1000), 2000, 999),
    ],
)
def test_reductions_allocate_nothing_of_the_input_s_size(call):
    x = np.ones((2000, 2000), np.float32)
    call(x)
    tracemalloc.start()
    call(x)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < x.nbytes / 20


def test_a_large_result_is_freed_at_once_so_that_the_next_call_reuses_it():
    x = np.ones(2_000_000, np.float32)
    for _ in range(20):
        memory = weakref.ref(npuops.reciprocal(x).base)
        assert memory() is None


def test_no_thread_holds_an_input_once_the_call_has_returned(tmp_path):
    """In a new process, so that the first call also compiles."""
    code = """
import mmap, numpy as np, npuops
calls = [
    lambda m: npuops.sum(np.frombuffer(m, "f4")),
    lambda m: npuops.reciprocal(np.frombuffer(m, "f4")[::-2]),
    lambda m: npuops.reciprocal(np.frombuffer(m, "f8")[:8]),
    lambda m: npuops.ctc_loss(
        np.frombuffer(m, "f4").reshape(256, 64, 64), np.frombuffer(m, "i8")[:640], [256] * 64,
        [10] * 64, blank=1,
    ),
]
for call in calls:
    for _ in range(50):
        with mmap.mmap(-1, 1 << 22) as m:  # Closing raises BufferError while there is a view.
            call(m)
print("closed")
"""
    assert python(code, NPUOPS_NUM_THREADS="4", NUMBA_CACHE_DIR=str(tmp_path)) == "closed"


@posix_only
def test_ctrl_c_stops_the_loss_of_a_day_of_frames():
    """Uninterrupted, it would take hours, and the alarm would end the process."""
    code = """
import os, signal, threading, numpy as np, npuops
signal.signal(signal.SIGINT, signal.default_int_handler)
x, labels = np.zeros((4_000_000, 3), np.float32), np.arange(1_000_000) % 2 + 1
npuops.ctc_loss(x[:9], labels[:2], 9, 2)
signal.alarm(60)
threading.Timer(1, os.kill, (os.getpid(), signal.SIGINT)).start()
try:
    npuops.ctc_loss(x, labels, len(x), len(labels))
except KeyboardInterrupt:
    print(npuops.ctc_loss(x[:1], labels[:1], 1, 1))
"""
    assert python(code) == "0.0"


def test_a_batch_that_takes_several_rounds_gives_each_item_s_own_result(rng):
    frames, counts = [3000, 0, 2500, 2999] * 12, [1200, 0, 900, 1] * 12
    x = np.broadcast_to(np.log(rng.dirichlet(np.ones(8), (3000, 1))), (3000, 48, 8))
    labels = np.broadcast_to(rng.integers(1, 8, 1200), (48, 1200))
    losses, grad = npuops.ctc_loss_and_grad(x, labels, frames, counts, reduction="none")
    for item in range(4):
        sizes = frames[item], counts[item]
        loss, alone = npuops.ctc_loss_and_grad(x[:, 0], labels[0, : sizes[1]], *sizes, 0, "none")
        assert (losses[item::4] == loss).all()
        assert (grad[:, item::4] == alone[:, None]).all()


def test_a_loss_that_takes_several_rounds_counts_every_path():
    frames, labels = 30_000, 3000
    uniform = np.broadcast_to(-np.log(3), (frames, 3))
    loss = npuops.ctc_loss(uniform, np.arange(labels) % 2 + 1, frames, labels, reduction="sum")
    paths = math.comb(frames + labels, 2 * labels)  # For labels without repeats.
    assert loss == pytest.approx(frames * math.log(3) - math.log(paths), rel=1e-10)


def test_oversized_lattices_are_refused_before_they_are_allocated():
    arguments = np.broadcast_to(np.float32(0), (180_000, 2)), np.ones(50_000, int), 180_000, 50_000
    for function in (npuops.ctc_loss_and_grad, npuops.native.ctc_loss):
        with pytest.raises(ValueError, match=r"18,000,180,000 cells.*keeps no lattice"):
            function(*arguments)


@pytest.mark.parametrize("cpu", [{}, {"NUMBA_CPU_NAME": "generic"}], ids=["host", "generic"])
def test_every_16_bit_float_converts_exactly(cpu):
    code = """
import ml_dtypes, numpy as np, npuops
np.seterr(all="ignore")
for half in (np.float16, ml_dtypes.bfloat16):
    every = np.arange(2**16, dtype=np.uint16).view(half)[:, None]
    wide = every.astype(np.float32)
    np.testing.assert_array_equal(npuops.sum(every, 1, True, dtype="float32"), wide)
    ties = wide[:-1] / 2 + wide[1:] / 2
    edge = np.float32([[65519], [65520]])
    near = np.r_[wide, ties, np.nextafter(ties, 0), np.nextafter(ties, np.inf), edge]
    rounded = npuops.sum(near, 1, True, dtype=half)
    np.testing.assert_array_equal(rounded.astype(np.float32), near.astype(half).astype(np.float32))
print(round(float(npuops.ctc_loss(np.log(np.full((2, 2), 0.5)), [1], 2, 1)), 6))
"""
    assert python(code, **cpu) == str(round(-np.log(0.75), 6))


def test_it_runs_where_no_cache_can_be_written():
    # Zip-only locators find no place for this package, as when every folder is read-only.
    code = "import npuops; print(npuops.reciprocal(4.0))"
    assert python(code, NUMBA_CACHE_LOCATOR_CLASSES="ZipCacheLocator") == "0.25"


def test_a_second_process_compiles_nothing(tmp_path):
    code = "import npuops; npuops.sum([1.0]); npuops.reciprocal([1.0])"
    python(code, NUMBA_CACHE_DIR=str(tmp_path))
    log = python(code, NUMBA_CACHE_DIR=str(tmp_path), NUMBA_DEBUG_CACHE="1")
    assert log.count("data loaded") == 2
    assert "saved" not in log


@pytest.mark.parametrize("kind", ["*.nbi", "*.nbc"])
def test_a_damaged_cache_is_mended(tmp_path, kind):
    code = "import npuops; print(npuops.reciprocal(4.0))"
    python(code, NUMBA_CACHE_DIR=str(tmp_path))
    (file,) = tmp_path.rglob(kind)
    for damaged in (file.read_bytes()[:40], b"", b"rubbish"):
        file.write_bytes(damaged)
        assert python(code, NUMBA_CACHE_DIR=str(tmp_path)) == "0.25"
    assert "data loaded" in python(code, NUMBA_CACHE_DIR=str(tmp_path), NUMBA_DEBUG_CACHE="1")


@posix_only
def test_a_failed_cache_write_costs_no_result(tmp_path):
    code = """
import resource, npuops
resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))
print(npuops.reciprocal(4.0))
"""
    assert python(code, NUMBA_CACHE_DIR=str(tmp_path), PYTHONDONTWRITEBYTECODE="1") == "0.25"
    assert not list(tmp_path.rglob("*.nbc"))


def test_the_caller_works_alone_if_no_thread_can_start():
    code = """
import threading, weakref, numpy as np, npuops
def refuse(thread):
    raise RuntimeError("can't start new thread")
threading.Thread.start = refuse
for _ in range(2):
    x = np.ones(10**6)
    total, watched = npuops.sum(x), weakref.ref(x)
    del x
    print(total, watched())
"""
    assert python(code, NPUOPS_NUM_THREADS="4").split() == ["1000000.0", "None"] * 2


@posix_only
@pytest.mark.parametrize("stage", ["numba.core.config", "compile"])
def test_a_child_forked_during_another_thread_s_first_call_works(tmp_path, stage):
    code = """
import os, signal, sys, threading, time, npuops
under_way = threading.Event()
def hold(event, arguments):
    if event == "import" and arguments[0] == os.environ["STAGE"]:
        under_way.set()
        time.sleep(0.5)
sys.addaudithook(hold)
if os.environ["STAGE"] == "compile":
    from numba.core import event
    class Listener(event.Listener):
        def on_start(self, event):
            under_way.set()
        def on_end(self, event):
            pass
    event.register("numba:compile", Listener())
threading.Thread(target=npuops.sum, args=([1.0],)).start()
assert under_way.wait(60)
if not os.fork():
    signal.alarm(60)
    os._exit(int(npuops.reciprocal(0.25)))
print(os.waitstatus_to_exitcode(os.wait()[1]))
"""
    assert python(code, NUMBA_CACHE_DIR=str(tmp_path), STAGE=stage) == "4"


def test_a_disabled_compiler_is_named():
    code = """
import npuops
print(npuops.reference.sum([1, 2]), npuops.explain(npuops.sum, [1.0], chip="A2").verdict)
try:
    npuops.sum([1, 2])
except RuntimeError as error:
    print(error)
"""
    assert python(code, NUMBA_DISABLE_JIT="1").startswith("3 AiCpu\nNUMBA_DISABLE_JIT is set")


def test_planning_loads_nothing_heavy():
    code = """
import sys, npuops
npuops.explain(npuops.sum, npuops.Spec(3), chip="A2")
print(*{"numba", "matplotlib", "ipywidgets", "torch", "ml_dtypes"} & set(sys.modules))
"""
    assert python(code) == ""
