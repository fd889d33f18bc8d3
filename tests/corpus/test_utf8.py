import pyarrow as pa
from hypothesis import given, settings
from hypothesis import strategies as st

from audit.corpus.utf8 import invalid_rows
from audit.simd import buffers
from tests.corpora import read

edges = [bytes([byte]) for byte in b"\x80\x8f\x90\x9f\xa0\xbf\xc0\xc2\xdf\xe0\xe1\xed\xef\xf0\xf1\xf4\xf5"]
pieces = st.sampled_from([*edges, b"\x80\x80", b"a", b"a" * 31, "é".encode(), "语".encode(), "😀".encode()])


@settings(max_examples=600)
@given(st.lists(st.lists(pieces, max_size=7).map(b"".join), min_size=1, max_size=5))
def test_repair_equals_pythons(rows):
    found = read(pa.table({"text": pa.array(rows, pa.binary())}))
    assert [text for _, text in found] == [row.decode(errors="replace") for row in rows]


@given(st.lists(st.text(max_size=80), max_size=5))
def test_valid_text_raises_no_suspicion(rows):
    assert len(invalid_rows(*buffers(pa.array(rows, pa.string())))) == 0
