import runpy

import pytest

import audit
from audit.lexicon.groups import classify
from tests.conftest import ROOT


def test_builtin_is_large_and_has_no_duplicates():
    lexicon = audit.load_lexicon()
    vocabulary = [pair for pair in lexicon.pairs if pair.category == "vocabulary"]
    lines = (ROOT / "lexicons/english.tsv").read_text(encoding="utf-8").splitlines()
    assert lexicon.pairs == audit.load_lexicon(ROOT / "lexicons/english.tsv").pairs
    assert len(lines) - 1 == len(lexicon.pairs) >= 3700
    assert len(vocabulary) >= 200
    assert sum(not pair.ambiguous for pair in vocabulary) >= 100
    assert ("parking lot", "car park", "different words", "vocabulary", False) in lexicon.pairs


@pytest.mark.parametrize(
    "form", ["check", "tire", "line", "flat", "among", "inquiry", "learned", "analyses", "got"]
)
def test_words_with_other_uses_are_ambiguous(form):
    assert {pair.ambiguous for pair in audit.load_lexicon().pairs if form in pair[:2]} == {True}


def test_no_headline_form_is_on_both_sides():
    lexicon = audit.load_lexicon()
    assert not lexicon.sides(lexicon.headline()).all(axis=1).any()


def test_the_table_is_what_the_script_derives(data):
    derived = runpy.run_path(str(ROOT / "lexicons/derive.py"))["derive"](data / "lexicon/varcon/varcon.txt")
    assert derived == (ROOT / "lexicons/english.tsv").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("pairs", "group"),
    [
        ("color/colour colors/colours favorite/favourite colorize/colourise", "-or/-our"),
        ("organize/organise organizing/organising organizations/organisations", "-ize/-ise"),
        ("center/centre centered/centred centering/centring maneuver/manoeuvre", "-er/-re"),
        ("catalog/catalogue cataloged/catalogued", "-og/-ogue"),
        ("traveler/traveller traveling/travelling", "l/ll"),
        ("defense/defence defenses/defences", "-ense/-ence"),
        ("anemia/anaemia", "e/ae"),
        ("jewelry/jewellery", "l/ll"),
        ("gray/grey curb/kerb plow/plough check/cheque tire/tyre draft/draught", "sublexical"),
        ("baggage/luggage elevator/lift can/tin hood/boot railroad/railway", "different words"),
    ],
)
def test_inflections_share_their_stems_group(pairs, group):
    category = "vocabulary" if group == "different words" else "orthographic"
    assert {classify(*pair.split("/")) for pair in pairs.split()} == {(group, category)}


@pytest.mark.parametrize(
    "saved",
    [
        "ame\tbre\ncolor\tcolour\nparking lot\tcar park\n",
        "\ufeffAmE,BrE\r\nColor,Colour\r\nparking lot,car park",
        'My word list;;\n;;\n"ame"; "bre";\n color ; colour;\n;;\n\nparking  lot;"car park";\n',
        "sep=;\nbre;notes;ame\ncolour;;color\ncar park;a, b;parking lot\ncolour;again;color\n",
        "ame,bre,category,ambiguous\rcolor,colour,Spelling,FALSE\rparking lot,car park,,\r",
    ],
)
def test_a_lexicon_reads_the_same_however_it_was_saved(tmp_path, saved):
    (tmp_path / "mine.csv").write_bytes(saved.encode())
    assert audit.load_lexicon(tmp_path / "mine.csv").pairs == (
        ("color", "colour", "-or/-our", "orthographic", False),
        ("parking lot", "car park", "different words", "vocabulary", False),
    )


@pytest.mark.parametrize(
    ("saved", "message"),
    [
        (b"us,uk\ncolor,colour\n", "It has: us, uk"),
        (b"ame,bre\n", "no pairs"),
        (b"ame,bre\ncolor,\n", "line 2"),
        (b"ame,bre\ne-mail,E mail\n", "both sides"),
        (b"ame,bre\ntruck,lorry,van\n", "3 cells"),
        (b'ame,bre\n"color,colour\ngray,grey\n', "line 2: a quote"),
        (b"ame,bre,ambiguous\ncolor,colour,maybe\n", 'ambiguous is "maybe"'),
        (b"ame,bre,ambiguous\ncolor,colour,1\ncolor,colour,0\n", "listed earlier"),
        (b"ame,bre\nr\xe9sum\xe9,cv\n", "not UTF-8"),
    ],
)
def test_an_unusable_lexicon_names_the_cause(tmp_path, saved, message):
    (tmp_path / "mine.csv").write_bytes(saved)
    with pytest.raises(audit.InputError, match=message):
        audit.load_lexicon(tmp_path / "mine.csv")
