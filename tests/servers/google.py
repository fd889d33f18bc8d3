"""A stand-in for the Google Books Ngram endpoint, with the quirks that its clients have recorded."""

from urllib.parse import parse_qs, urlsplit

from tests.servers.loopback import Server

SIDES = {"en-US-2019": 0, "en-GB-2019": 1, "17": 0, "6": 1}


class Ngrams(Server):
    """`frequencies` maps a phrase, as the Viewer tokenizes it, to its American and British frequency."""

    def __init__(self, frequencies):
        super().__init__()
        self.frequencies = {"color": (9e-5, 1e-5), "colour": (1e-6, 8e-5), **frequencies}
        self.asked = []

    def answer(self, request):
        query = {name: values[0] for name, values in parse_qs(urlsplit(request.path).query).items()}
        phrases, fault = query["content"].split(","), self.next_fault()
        if isinstance(fault, int) or fault == "html":
            return request.reply(200 if fault == "html" else fault, b"<html>Please try again later.</html>")
        if len(phrases) > 12 or (query["smoothing"], query["case_insensitive"]) != ("0", "true"):
            return request.reply(400)
        self.asked += phrases
        rows = []
        for number, phrase in enumerate(reversed(phrases)):
            both = self.frequencies.get(phrase, (0, 0))
            mean = both[SIDES[query["corpus"]]] if query["corpus"] in SIDES else sum(both) / 2
            if not mean:
                continue
            series = [0.0, 0.0] if fault == "zeros" else [mean / 2, mean * 3 / 2]
            if number % 2:
                rows.append({"ngram": phrase.title(), "parent": "", "type": "NGRAM", "timeseries": series})
                continue
            rows.append(
                {"ngram": f"{phrase} (All)", "parent": "", "type": "CASE_INSENSITIVE", "timeseries": series}
            )
            rows += [
                {"ngram": name, "parent": phrase, "type": "EXPANSION", "timeseries": [number + 1e-3] * 2}
                for name in (phrase, phrase.upper())
            ]
        return request.reply(200, rows)
