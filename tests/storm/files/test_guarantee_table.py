import pytest

from tests.support.builders import snapshot, tenant


@pytest.mark.parametrize(
    "text",
    [
        "tenant,cpu,memory\n007,850,16384\nno,1200,512\n",
        "\ufeffTenant;CPU;Memory\r\n007;850;16384\r\nno;1200;512\r\n;;\r\n",
        "Guarantees, Q3\n\nuser\tmemory\tcpu\n007\t16 GiB\t8.5 cores\n\nno\t512 MB\t1200%",
        "sep=;\nOwner;CPU (cores);Memory (GiB)\n007;8,5;16\nno;12;0,5\nTotal;20,5;16,5",
        'name, cpu_guarantee, memory_mb, notes\n"007", 850.00, "16,384", "a, b"\nno, "1,200", 512',
        "team;cpu;ram\r007;850,0;16.384\rno;1\u00a0200;5,12E+02\r",
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(upload, text):
    assert upload({"g.csv": text}).guarantees == {"007": (850, 16384), "no": (1200, 512)}


def test_a_blank_cell_and_a_missing_column_leave_an_amount_alone(upload):
    before = snapshot(tenants=[tenant("ana", 100, 200, resources={"disk.gb": 5}), tenant("bo", 1, 2)])
    imported = upload({"g.csv": "tenant,cpu,memory,gpu.count,isolated nodes\nana,,300,2,1"}, into=before)
    ana = imported.tenants["ana"]
    assert (ana.resources, ana.isolated_nodes) == ({"disk.gb": 5, "gpu.count": 2}, 1)
    assert imported.guarantees == {"ana": (100, 300), "bo": (1, 2)}


def test_what_is_not_read_is_named(upload):
    imported = upload({"g.csv": "tenant,cpu,memroy\nana,1,2\nana,3,4\nbo,,"})
    assert imported.guarantees == {"ana": (3, 0)}
    assert imported.warnings == [
        "g.csv, line 1: these columns are not read: 'memroy'",
        "g.csv, line 3: 'ana' has an earlier row; the last one counts",
        "g.csv, line 4: 'bo' has no amounts, so the row is skipped",
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        pytest.param("tenant,cpu\n" + "a,1\n" * 20_000, "line 20001: is past the limit", id="long"),
        pytest.param("tenant" + ",a.b" * 200, "line 1: is past the limit", id="wide"),
        ("ana,1,2", "has no header row"),
        ("tenant,cpu\n", "has no guarantees below its header"),
        ("tenant;memory\nana;8.192", "line 2: memory '8.192' could be 8.192 or 8192"),
        ("tenant,cpu,memory\nana,1,8,192", "line 2: has more cells than the header"),
        ("tenant,cpu\nana,-5", "line 2: cpu '-5' is negative"),
        ("tenant,cpu\nana,lots", "line 2: cpu 'lots' is not a number"),
        ("tenant,cpu\nana,4 GiB", "has the unit 'gib'"),
        ("tenant,cpu\nana,1e99", "above the limit"),
        ("tenant,nodes\nana,1.5", "is not a whole number"),
        ("tenant,cpu\n,5", "line 2: tenant must be 1 to 255 printable characters"),
        ("tenant,cpu,cores\nana,1,1", "both give cpu"),
        ('tenant,cpu,note\nana,1,"open\nbo,2,', "line 2: is not CSV, or a quote is not closed"),
    ],
)
def test_a_doubtful_table_is_refused(refusal, text, message):
    assert message in refusal({"g.csv": text})


def test_a_workbook_is_told_apart(refusal):
    assert "save its sheet as CSV" in refusal({"g.xlsx": b"PK\x03\x04"})
