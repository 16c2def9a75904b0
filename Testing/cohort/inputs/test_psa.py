import csv

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ProstateSegmentationLib.cohort.inputs.psa import PsaList, read_psa_list
from ProstateSegmentationLib.errors import InputError


def read(tmp_path, content):
    (tmp_path / "psa.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    values = read_psa_list(tmp_path / "psa.csv").values
    return {case: value for case, value in values.items() if value is not None}


@pytest.mark.parametrize(
    "content",
    [
        "case,psa\na,6.5\nb,12\n",
        "\ufeffCase;PSA (ng/mL)\r\n\r\na;6,5\r\n;\r\nb;12\r\nc;\r\n",
        "sep=;\nPSA values, 2024;\n\ncase;psa\na;6,50\nb;12,00",
        'case,psa\r"a","6,5"\r b , 12 ng/ml\rc,N/A\r',
        "Age\tPSA density\tPSA_ng_ml\tPatient ID\n61\t0.1\t6.5\ta\n70\t0.2\t1.2E+01\tb\n",
        "Name;Case;Total PSA [µg/L]\nMüller;a;6,5\nÅberg;b;12\n".encode("cp1252"),
        "a;6,5\nb;12\n",
        "case,Pre-biopsy PSA\na,6.5\nb,12\nc,<0.1\nd,> 100 ng/mL\n",
        "PatientID,iPSA (ng/mL),free PSA,PSA date\na,6.5,1,2020\nb,12,2,2021\n",
        "case\tpsa\r\na\t6.5\r\nb\t12\r\n".encode("utf-16"),
        "case,psa,positive\na,6.5,2\nb,12,5\n",
        'case,psa,note\na,6.5,"two\nlines, with a comma"\nb,12,\n',
        "case,psa,,\na,6.500,,\ncase,psa,,\nb,12.000\na,6.5\n",
    ],
)
def test_every_way_of_saving_gives_the_same_values(tmp_path, content):
    assert read(tmp_path, content) == {"a": 6.5, "b": 12}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("case,psa\na,6,5\n", "Line 2 .* more cells"),
        ("case,psa,age\na,6,5,61\n", "Line 2 .* more cells"),
        ("case;psa\na;6,5\nb;1.234\n", "Line 3 .* thousands"),
        ('case,psa\na,"1,234"\n', "thousands"),
        ("case,psa,note\np1,6,5\np2,12,8\n", "Line 2 .* 6,5 may be one number"),
        ("case,psa,note\np1,6.5,\np2,12,8\n", "Line 3 .* 12,8 may be one number"),
        ('case,psa,note\np1,6.5,"5 cores\np2,7,x\np3,8,y\n', "Line 2 .* quote is not closed"),
        ('case,psa,note\np1,6.5,"5 cores\np2,7,3"\np3,8,y\n', "Line 2 .* quote is not closed"),
        ("case,psa\na,4\na,<0.1\n", "Line 3 .* second"),
        ("case,psa\na,-4\n", "'-4' is not a PSA"),
        ("case,psa\na,1e9\n", "must be a number"),
        ("case;psa\na;06. Mai\n", "not a PSA"),
        ("case,psa\na,4\na,5\n", "Line 3 .* second"),
        ("case,psa\n,4\n", "no name"),
        ("case,psa (nmol/L)\na,4\n", "in ng/mL"),
        ("case,psa density\na,0.1\n", "no columns"),
        ("case,psa,PSA\na,4,5\n", "several PSA columns"),
        ("age,site,psa\n61,a,4\n", "which column"),
        ("case,psa\n", "no values"),
        ("", "no columns"),
    ],
)
def test_a_list_that_could_be_misread_is_refused_with_its_cause(tmp_path, content, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, content)


@pytest.mark.parametrize("cell", ["1234,5", "1,234.5", "1.234,50", "1\xa0234,5", "1'234.5"])
def test_a_thousands_mark_that_is_certain_is_understood(tmp_path, cell):
    assert read(tmp_path, f"case;psa\na;{cell}\n") == {"a": 1234.5}


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-8"])
@pytest.mark.parametrize("name", ["Müller", "José", "Åberg_Søren", "é"])
def test_a_name_is_read_in_each_encoding_of_excel(tmp_path, encoding, name):
    assert read(tmp_path, f"case;psa\r\n{name};4\r\n".encode(encoding)) == {name: 4}


def test_cases_without_a_value_and_the_kind_of_key_are_known(tmp_path):
    (tmp_path / "psa.csv").write_text("Patient ID,psa\na,\nb,<0.1\n")
    assert read_psa_list(tmp_path / "psa.csv") == PsaList({"a": None, "b": None}, "patient id")


def test_a_missing_list_is_refused(tmp_path):
    with pytest.raises(InputError, match="Cannot read"):
        read_psa_list(tmp_path / "none.csv")


@settings(derandomize=True, deadline=None, max_examples=40)
@given(
    st.dictionaries(st.text('aé前1 ,;"=/', min_size=1).map("p{}x".format), st.integers(0, 500_000), min_size=1),
    st.sampled_from(",;\t"),
    st.sampled_from(".,"),
)
def test_what_a_spreadsheet_writes_is_read_back(tmp_path_factory, hundredths, delimiter, mark):
    path = tmp_path_factory.getbasetemp() / "written.csv"
    rows = [(name, f"{value / 100:.2f}".replace(".", mark)) for name, value in hundredths.items()]
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file, delimiter=delimiter).writerows([("case", "psa"), *rows])
    assert read_psa_list(path).values == {name: value / 100 for name, value in hundredths.items()}
