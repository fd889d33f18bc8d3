"""Which utterances are in the standard variety, and which in a dialect."""

from collections.abc import Sequence

from audit.debias.identifier import Identifier
from audit.debias.utterances import Utterance
from audit.engine.labels import UNCLEAR
from audit.engine.options import PathLike
from audit.errors import InputError
from audit.tables import find_name

STANDARD, DIALECT = "standard", "dialect"


def check_cohorts(cohorts: PathLike | None, standard: str | None) -> None:
    if cohorts is not None and standard is None:
        raise InputError("--cohorts needs --standard, to say which of its labels is the standard.")


def cohorts_of(
    utterances: Sequence[Utterance], standard: str, model: PathLike | None, texts: Sequence[str]
) -> list[str]:
    """By the identifier's reading of `texts`, or without one by each utterance's own variety."""
    if model is None:
        labels = [one.variety for one in utterances]
        known = sorted(set(labels))
    else:
        identifier = Identifier.load(model)
        labels, known = [label for label, _ in identifier.classify(texts)], list(identifier.labels[:-1])
    try:
        standard = find_name(standard, known, "a variety here")
    except InputError as error:
        raise InputError(f"{error}{' Or pass --cohorts MODEL to identify them.' * (model is None)}") from None
    return [
        STANDARD if label.casefold() == standard.casefold() else label if label == UNCLEAR else DIALECT
        for label in labels
    ]
