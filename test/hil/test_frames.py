import json
import shutil
import subprocess

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sim2real_ros.hil.frames import Frame, Parser, encode
from support.files import ROOT

VECTORS = json.loads((ROOT / "test" / "formats" / "frames-1.json").read_text())
values = st.binary(max_size=600).map(lambda data: np.frombuffer(data[: len(data) // 4 * 4], "<f4"))
frames = st.builds(Frame, *(st.integers(0, 2**bits - 1) for bits in (8, 8, 32, 64, 64, 32)), values)


@pytest.mark.parametrize("vector", VECTORS)
def test_python_speaks_the_vectors(vector):
    assert encode(Frame(*vector["header"], np.array(vector["values"]))).hex() == vector["wire"]
    (frame,) = Parser().feed(bytes.fromhex(vector["wire"]))
    assert (list(frame[:-1]), frame.values.tolist()) == (vector["header"], vector["values"])


@pytest.mark.skipif(shutil.which("cc") is None, reason="no C compiler")
def test_c_speaks_the_vectors(tmp_path):
    subprocess.run(
        ["cc", f"-I{ROOT / 'firmware'}", ROOT / "test/hil/codec_check.c", "-o", tmp_path / "check"],
        check=True,
    )
    wire = b"".join(bytes.fromhex(vector["wire"]) for vector in VECTORS)
    done = subprocess.run([tmp_path / "check"], input=b"noise" + wire, capture_output=True, check=True)
    assert done.stdout == wire
    for line, vector in zip(done.stderr.decode().splitlines(), VECTORS, strict=False):
        assert json.loads(f"[{line.replace(' ', ',')}]") == [
            *vector["header"],
            len(vector["values"]),
            [*vector["values"], 0][0],
        ]


@given(st.lists(st.tuples(st.binary(max_size=50), frames), max_size=4), st.integers(1, 100))
def test_every_frame_is_found_after_any_garbage_in_any_pieces(parts, piece):
    stream, parser = b"".join(garbage + encode(frame) for garbage, frame in parts), Parser()
    found = [frame for at in range(0, len(stream), piece) for frame in parser.feed(stream[at : at + piece])]
    assert list(map(encode, found)) == [encode(frame) for _, frame in parts]


@given(frames, st.integers(0), st.integers(0, 7))
def test_a_flipped_bit_is_never_accepted(frame, place, bit):
    wire = bytearray(encode(frame))
    wire[1 + place % (len(wire) - 2)] ^= 1 << bit
    assert Parser().feed(bytes(wire)) == []
