import gzip
import json
import os
import subprocess
import sys

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from audit.lexicon.matcher import Matcher
from audit.lexicon.pairs import load_lexicon
from audit.simd import CAN_SHUFFLE, buffers
from tests.lexicon import twin

FORMS = [
    *[
        "color",
        "colour",
        "ax",
        "a",
        "car",
        "car park",
        "car park attendant",
        "park bench",
        "lot",
        "parking lot",
    ],
    *[
        "résumé",
        "œuvre",
        "café au lait",
        "organize",
        "organized",
        "internationalization",
        "internationalisation",
    ],
]
MATCHER = Matcher(FORMS)
PIECES = [
    *FORMS,
    *[form.upper() for form in FORMS],
    *[" "] * 12,
    *"\n-/.,1<>@:é×’—İẞ\u0301\u00a0语Ж😀ww_",
    *[
        "<b>",
        "</",
        "<!",
        "http://",
        "://",
        "www.",
        "WWW.",
        "x@y.z",
        "park",
        "attendant",
        "au",
        "x" * 61,
        " " * 70,
    ],
]
documents = st.lists(st.lists(st.sampled_from(PIECES), max_size=60).map("".join), max_size=6)


def find(texts, matcher=MATCHER, forms=FORMS):
    hits, words = matcher.find(*buffers(pa.array(texts, pa.string())))
    found = [[] for _ in texts]
    for document, form in zip(hits.document, hits.form, strict=True):
        found[document].append(forms[form])
    return found, words.tolist()


@given(documents)
def test_equals_the_slow_twin(texts):
    assert find(texts) == (
        [twin.hits(text, FORMS) for text in texts],
        [len(twin.words(text)) for text in texts],
    )


@given(st.lists(st.text(st.characters(max_codepoint=0x2100, codec="utf-8"), max_size=90), max_size=5))
def test_counts_words_in_any_text_as_the_twin_does(texts):
    assert find(texts)[1] == [len(twin.words(text)) for text in texts]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("COLOR, Colour; color2color", ["color", "colour", "color", "color"]),
        ("décolor colorful discolor coloré", []),
        ("a < b, the colour, c > d", ["a", "colour"]),
        ('<font color="red">colour</font>', ["colour"]),
        ("<b " + "color " * 100 + ">", ["color"] * 100),
        ("see https://x.org/color or www.colour.com or color@colour.co.uk", []),
        ("car-\n <i>park</i>", ["car park"]),
        ("car park attendant, car park bench", ["car park attendant", "car park"]),
        ("RÉSUMÉ Œuvre", ["résumé", "œuvre"]),
        ("颜色color", ["color"]),
    ],
)
def test_worked_examples(text, expected):
    assert find([text])[0] == [expected]


def test_nothing_crosses_from_one_document_into_the_next():
    assert find(["col", "or", "car ", "park", "<b ", "color>"]) == (
        [[], [], ["car"], [], [], ["color"]],
        [1] * 6,
    )


def test_phrases_are_found_at_every_chunk_boundary():
    assert find(["car park x " * 5000])[0] == [["car park"] * 5000]


def test_equals_the_twin_on_web_text(data):
    lexicon = load_lexicon()
    texts = [
        json.loads(line)["text"] for line in gzip.open(data / "web/c4/c4-sample.00000-of-00001.json.gz")
    ][:300]
    forms = set(lexicon.forms)
    expected = [twin.hits(text, forms) for text in texts], [len(twin.words(text)) for text in texts]
    assert find(texts, lexicon.matcher, lexicon.forms) == expected


@pytest.mark.skipif(not CAN_SHUFFLE, reason="this processor already takes the portable path")
def test_the_portable_path_equals_the_twin_and_stays_in_bounds(tmp_path):
    env = {"NUMBA_CPU_NAME": "generic", "NUMBA_BOUNDSCHECK": "1", "NUMBA_CACHE_DIR": str(tmp_path)}
    command = [sys.executable, "-m", "pytest", "-q", __file__, "-k", "slow_twin or boundary"]
    done = subprocess.run(command, env={**os.environ, **env}, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
