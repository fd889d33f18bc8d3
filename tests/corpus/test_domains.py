import re

import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from audit.corpus.domains import hosts

PARTS = ["https://", "//", "BBC", "Ä", ".co.uk", ".", ":", "80", "@", "/", "?", "#", " ", "\n", "[::1]", "["]


def twin(url):
    authority, after = re.match(r"(?:(?:[A-Za-z0-9+.-]+:)?//)?([^/?#\s]*)(\s?)", url.strip()).groups()
    host = re.match(r"\[[^\]]*\]?|[^:]*", authority.rpartition("@")[2])[0]
    return None if after else host.lower().rstrip(".") or None


@given(st.lists(st.none() | st.lists(st.sampled_from(PARTS), max_size=7).map("".join), max_size=5))
def test_hosts_are_the_twins(urls):
    assert hosts(pa.array(urls, pa.large_string())).to_list() == [twin(url or "") for url in urls]
