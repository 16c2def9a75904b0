import csv
from html.parser import HTMLParser

from ProstateSegmentationLib.cohort.store.rows import blank_row
from Testing.cohort.stand_ins import publish


def row(case, status="ok", **cells):
    return blank_row(case=case, status=status, **cells)


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.headings = [], []
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)

    def handle_data(self, text):
        if self.tags[-1:] == ["h2"]:
            self.headings.append(text)


def test_doubtful_cases_come_first_and_the_least_certain_lead(tmp_path):
    rows = [
        row("signed", "doubtful", review="approved"),
        row("mended", review="corrected"),
        row("sure", estimated_dice=0.92),
        row("fair", estimated_dice=0.86),
        row("cut", estimated_dice=0.95, flags="cut_off"),
        row("broken", "refused"),
        row("odd", "doubtful", estimated_dice=0.88),
        row("bad", "doubtful", estimated_dice=0.6),
    ]
    publish(tmp_path, rows, "")
    assert Page(tmp_path / "index.html").headings == ["bad", "odd", "cut", "broken", "fair", "sure", "mended", "signed"]


def test_names_and_messages_stay_text(tmp_path):
    names = ["=1+1", "+1", "-2", " @SUM(A1)", "<b>x</b>", 'a,"b"\nc', "前立腺"]
    publish(tmp_path, [row(name, message="<i>!", volume_ml=41.25) for name in names], "<u>")
    page = Page(tmp_path / "index.html")
    assert sorted(page.headings) == sorted(names) and not {"b", "i", "u"} & set(page.tags)
    with (tmp_path / "results.csv").open(encoding="utf-8-sig", newline="") as file:
        table = list(csv.DictReader(file))
    assert {line["case"] for line in table} == {*("'" + name for name in names[:4]), *names[4:]}
    assert (table[0]["volume_ml"], table[0]["dice"]) == ("41.25", "")
