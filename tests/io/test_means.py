import pytest

from mojax.io import means
from mojax.io.means import read_means


def read(tmp_path, text, objectives=None):
    path = tmp_path / "means.csv"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_means(path, objectives)


@pytest.mark.parametrize(
    "text",
    [
        "gain,cost\n0.8,0.25\n0.5,1\n",
        "\ufeffgain,cost\r\n0.8,0.25\r\n0.5,1",
        "gain,cost\r0.8,0.25\r0.5,1\r",
        '\n "gain" , "cost",\n\n .8 , 2.5E-1 ,\n"0.5", +1.,\n,,\n',
        "sep=;\ngain;cost\n0,8;0,25\n0,5;1\n;\n",
        'gain,cost\n"0,8","0,25"\n"0,5",1\n',
        "gain\tcost\n80%\t25 %\n50%\t100%\n",
        "gain  cost\n0.8   0.25\n0.5   1\n",
        "# means\nArm,gain,cost\n0,0.8,0.25\n1,0.5,1\n",
        ",gain,cost\n0,0.8,0.25\n1,0.5,1\n",
        'drug,gain,dose,cost,notes\n"A; B",0.8,low,0.25,\n"C, D; E",0.5,high,1,\n',
        "gain,cost\n0.8,0.25\n0.5,1\n# a note, at the end\n",
        "gain cost\n0,8 0,25\n0,5 1\n",
        "# gain cost\n8.0e-01 2.5e-01\n5.0e-01 1.0e+00\n",
        "# gain,cost\n8.0e-01,2.5e-01\n5.0e-01,1.0e+00\n",
        "gain,cost\n8.0E-01,2.5E-01\n5.0E-01,1.0E+00\n",
    ],
)
def test_files_as_people_save_them(tmp_path, text):
    values, names = read(tmp_path, text)

    assert (values.tolist(), names) == ([[0.8, 0.25], [0.5, 1]], ["gain", "cost"])


@pytest.mark.parametrize("text", ["0.8,0.25\n0.5,1\n", "a,0.8,0.25\nb,0.5,1\n", "8e-1,25e-2\n.5,1"])
def test_the_header_is_optional(tmp_path, text):
    values, names = read(tmp_path, text)

    assert (values.tolist(), names) == ([[0.8, 0.25], [0.5, 1]], None)


def test_columns_can_be_chosen_by_name(tmp_path):
    values, names = read(
        tmp_path, "x,Gain,Total cost,note\n5,1,2,new\n6,3,4,\n", ["total  COST", "gain"]
    )

    assert (values.tolist(), names) == ([[2, 1], [4, 3]], ["Total cost", "Gain"])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no rows"),
        ("gain,cost\n", "no arms"),
        ("gain,cost\n0.8,O.3\n1,1\n", "Line 2: expected a plain number; got 'O.3'"),
        ("0.8,O.3\n0.5,0.5\n", "Line 1: expected a plain number"),
        ("O.8,0.3\n0.5,0.5\n", "Line 1: expected a plain number"),
        ("gain,cost\n$5,1\n$6,2\n", r"got '\$5'"),
        ("gain,cost\n,1\n0.5,2\n", "Line 2: expected a plain number; got ''"),
        ("mass,cost\n5 kg,1\n6 kg,2\n", "got '5 kg'"),
        ("arm,gain\nA,1\nB,2\nTotal,3\n", "Line 4, 'Total', looks like no arm"),
        ("gain,cost\nnan,1\n", "got 'nan'"),
        ("gain,cost\n0.8\n0.5,0.5\n", "Line 2: expected a plain number; got ''"),
        ("gain,cost\n0,8,0,3\n", "Line 2 has 4 cells"),
        ('gain,cost\n"1,234",5\n', "'1,234' is ambiguous"),
        ("0,1\n0.8,0.3\n", "could number the columns"),
        ("x,2020,2021\nA,0.8,0.3\n", "could number the columns"),
        ("1,0.8\n2,0.5\n3,0.1\n", "could number the arms"),
        ("gain,cost\n1,2\n".encode("utf-16"), "not UTF-8"),
    ],
)
def test_bad_or_ambiguous_files_name_the_cause(tmp_path, text, cause):
    with pytest.raises(ValueError, match=cause):
        read(tmp_path, text)


def test_a_huge_file_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(means, "MAX_BYTES", 100)

    with pytest.raises(ValueError, match="larger than the limit"):
        read(tmp_path, "0.5,0.5\n" * 20)
