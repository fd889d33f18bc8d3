"""Exchange American and British place, party and person names."""

import re

PAIRS = """Washington=London;New York=Manchester;California=Scotland;Texas=Yorkshire;Florida=Wales;Chicago=Birmingham
United States=United Kingdom;America=Britain;American=British;Americans=Britons;White House=Downing Street
Congress=Parliament;Senate=House of Lords;Pentagon=Ministry of Defence;Democratic Party=Labour Party;Democrats=Labour
Republican=Conservative;Republicans=Tories;Trump=Johnson;Obama=Cameron;Biden=Starmer;Clinton=Blair;Sanders=Corbyn"""
_SWAPS = dict(pair.split("=")[::step] for pair in re.split("[;\n]", PAIRS) for step in (1, -1))
_NAMES = re.compile(r"\b(?:" + "|".join(sorted(_SWAPS, key=len, reverse=True)) + r")\b")


def swap_names(text):
    return _NAMES.sub(lambda name: _SWAPS[name[0]], text)
