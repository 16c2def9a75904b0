import pytest

from ProstateSegmentationLib.cohort.store.rows import COLUMNS, blank_row
from Testing.cohort.stand_ins import publish, read_table, save_table

NAMES = ["007", "=1+1", "前立腺", "膀胱腺"]


def rows(volume_ml=41.2537):
    cells = {"status": "ok", "volume_ml": volume_ml, "study_date": "2020-01-31", "note": 'Read "横断", 24 slices.'}
    return [
        blank_row(case=name, scan=f"/{name}", folder=f"cases/{name}-{n:010}", **cells) for n, name in enumerate(NAMES)
    ]


@pytest.fixture
def lines(tmp_path):
    publish(tmp_path, rows())
    return list(read_table(tmp_path).values())


@pytest.mark.parametrize(
    ("encoding", "delimiter", "saved"),
    [
        ("utf-8-sig", ",", {"study_date": "1/31/2020"}),
        ("cp1252", ";", {"study_date": "31.01.20", "volume_ml": "41,25"}),
        ("utf-16", "\t", {"volume_ml": "412.537"}),
    ],
)
def test_a_reviewers_column_stays_with_its_cases_however_excel_saved_it(tmp_path, lines, encoding, delimiter, saved):
    lines[0]["case"] = "7"
    marked = [{"Prüfer": f"José {n}"} | line | saved for n, line in enumerate(lines)]
    save_table(tmp_path, marked[::-1], encoding, delimiter)
    assert not publish(tmp_path, rows(50.0))
    table = list(read_table(tmp_path).values())
    assert list(table[0]) == [*COLUMNS, "Prüfer"]
    assert [(line["volume_ml"], line["Prüfer"]) for line in table] == [("50", f"José {n}") for n in range(4)]


def test_a_column_beside_lines_that_excel_did_not_split_is_kept(tmp_path, lines):
    header, *body = (tmp_path / "results.csv").read_text("utf-8-sig").splitlines()
    save_table(tmp_path, [{header: line, "ok?": str(n)} for n, line in enumerate(body)], delimiter=";")
    publish(tmp_path, rows())
    assert list(read_table(tmp_path).values()) == [line | {"ok?": str(n)} for n, line in enumerate(lines)]


def test_no_cell_that_a_person_wrote_is_lost_or_passes_for_a_measurement(tmp_path, lines):
    lines[0] |= {"volume_ml": "38", "note": "apex too long"}
    save_table(tmp_path, [*lines, {"case": "Mean", "volume_ml": "40.4"}])
    assert "edited_volume_ml" in publish(tmp_path, rows())[0]
    assert not publish(tmp_path, rows())
    table = read_table(tmp_path)
    assert [table["007"][name] for name in ("volume_ml", "edited_volume_ml", "note")] == [
        "41.2537",
        "38",
        "apex too long",
    ]
    assert table["Mean"]["volume_ml"] == "40.4"
    publish(tmp_path, [row | {"note": "Read another."} for row in rows()])
    assert read_table(tmp_path)["007"]["edited_note"] == "apex too long"


@pytest.mark.parametrize(
    ("column", "value", "typed"), [("psa", 6.5, "7"), ("psa", 6.54, "6.5"), ("volume_ml", 41.25, "41")]
)
def test_a_short_number_typed_over_a_near_one_is_not_taken_for_rounding(tmp_path, column, value, typed):
    some = [row | {column: value} for row in rows()]
    publish(tmp_path, some)
    first, *others = read_table(tmp_path).values()
    save_table(tmp_path, [first | {column: typed}, *others])
    publish(tmp_path, some)
    assert read_table(tmp_path)[first["case"]][f"edited_{column}"] == typed
