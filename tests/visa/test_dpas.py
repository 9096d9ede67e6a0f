"""DPAS in every precision, against numpy. The layouts are those of vISA's manual."""

import itertools

import numpy as np
import pytest

import xesim as xe
from tests.visa.running import declare, run
from xesim.visa.errors import NotModelledError

FLOATS = {"bf": xe.bf16.dtype, "hf": np.dtype(np.float16), "tf32": np.dtype(np.float32)}
SUMS = {"f": np.float32, "d": np.int32, "ud": np.uint32, "bf": xe.bf16.dtype, "hf": np.float16, "w": xe.bf16.dtype}
INTEGERS = ["s8", "u8", "s4", "u4", "s2", "u2"]


def bits_of(precision):
    return 8 * FLOATS[precision].itemsize if precision in FLOATS else int(precision[1])


def draw(rng, precision, shape):
    if precision in FLOATS:
        return rng.integers(-3, 4, shape)
    count = 1 << bits_of(precision)
    return rng.integers(count, size=shape) - (count // 2 if precision[0] == "s" else 0)


def dwords(rows, precision):
    """Each row's elements, from the lowest bits of its first dword up."""
    if precision in FLOATS:
        return np.ascontiguousarray(rows.astype(FLOATS[precision])).view(np.uint32)
    bits = bits_of(precision)
    fields = (rows % (1 << bits)).reshape(len(rows), -1, 32 // bits)
    return (fields << np.arange(0, 32, bits)).sum(-1).astype(np.uint32)


def whole(array):
    """In 512 bytes."""
    return np.frombuffer(array.tobytes().ljust(512, b"\0"), np.uint64).copy()


def multiply(of_a, of_b, rows, given, result):
    rng = np.random.default_rng(rows)
    depth = min(256 // max(bits_of(of_a), bits_of(of_b)), 64)
    a, b, c = draw(rng, of_a, (rows, depth)), draw(rng, of_b, (depth, 16)), rng.integers(0, 9, (rows, 16))
    arrays = {"A": dwords(a, of_a), "B": dwords(b.T, of_b).T, "C": c.astype(SUMS[given or "f"]), "D": np.zeros(1)}
    arrays = {name: whole(each) for name, each in arrays.items()}
    nbytes = rows * 16 * np.dtype(SUMS[result]).itemsize
    body = [f"lsc_load.ugm (M1_NM, 1) V{name}:d64x64t flat[{name}]:a64" for name in "ABCD"]
    body += [f"dpas.{of_b}.{of_a}.8.{rows} (M1, 16) VD.0 {'VC' if given else '%null'}.0 VB.0 VA(0,0)"]
    body += ["lsc_store.ugm (M1_NM, 1) flat[D]:a64 VD:d64x64t"]
    sizes = {
        name: f"{kind}{512 // np.dtype(SUMS[kind]).itemsize}" for name, kind in (("VC", given or "f"), ("VD", result))
    }
    assert not run(declare(VA="ud128", VB="ud128", **sizes), "\n".join(body), arrays)
    expected = a @ b + (c if given else 0)
    assert arrays["D"].tobytes() == expected.astype(SUMS[result]).tobytes() + bytes(512 - nbytes)


@pytest.mark.parametrize(("of_a", "of_b"), list(itertools.product(INTEGERS, repeat=2)))
def test_integers_of_every_width_and_sign(of_a, of_b):
    multiply(of_a, of_b, 8 if of_a == of_b else 3, "d", "d")


@pytest.mark.parametrize(
    ("precision", "rows", "given", "result"),
    [
        ("bf", 8, "f", "f"),
        ("bf", 8, "bf", "bf"),
        ("bf", 2, "w", "w"),
        ("bf", 5, "f", "bf"),
        ("bf", 1, "", "f"),
        ("hf", 8, "f", "f"),
        ("hf", 4, "hf", "f"),
        ("hf", 4, "", "hf"),
        ("tf32", 7, "f", "f"),
        ("u8", 8, "", "ud"),
    ],
)
def test_each_kind_of_sum(precision, rows, given, result):
    multiply(precision, precision, rows, given, result)


@pytest.mark.parametrize(
    ("suffixes", "words"),
    [("df.df.8.8", "precision df"), ("bf.hf.8.8", "hf by bf"), ("bf.bf.4.8", "depth"), ("bf.bf.8.9", "rows")],
)
def test_what_no_modelled_gpu_has_is_refused(suffixes, words):
    with pytest.raises(NotModelledError, match=words):
        run(declare(V="ud128", S="f128"), f"dpas.{suffixes} (M1, 16) S.0 S.0 V.0 V(0,0)", {})
