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
        ("tenant;cpu;memory\nads;1,5;8,192", "line 2: memory '8,192' could be 8.192 or 8192, so it is ambig"),
        ("tenant;memory\nads;8,192\nbo;1,5 GiB", "line 2: memory '8,192' could be 8.192 or 8192"),
        ("tenant\tcpu\tmemory\nads\t1.5\t8.192", "could be 8.192 or 8192"),
        (
            "tenant,cpu,memory\nana,1,2\nbo;3;4",
            "line 3: has semicolons for its separator, but the header has",
        ),
        ("tenant,cpu,memory\nana,1,2\nbo;3;4,5", "line 3: has semicolons for its separator"),
        ("tenant,cpu,memory\nana,1,2\nbo;3;4,,", "line 3: has semicolons for its separator"),
        ("tenant;cpu;memory\nana;1;2\nbo,3,4", "line 3: has commas for its separator"),
        ("cpu,memory,tenant\n1,2,ana\n3\t4\tbo", "line 3: has tabs for its separator"),
        ("tenant,cpu,memory\nana,1,2\nbo  3  4", "line 3: has spaces for its separator"),
        ("tenant,cpu\nana,${CPU}", "is a placeholder that is not filled"),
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


@pytest.mark.parametrize(
    ("rows", "memory"), [("ads;1,5;8.192", 8192), ("ads;1;8,192\nbo;1;0,5", 8.192), ("ads;1;8,1920", 8.192)]
)
def test_three_digits_after_a_mark_are_read_where_the_table_settles_it(upload, rows, memory):
    assert upload({"g.csv": f"tenant;cpu;memory\n{rows}"}).tenants["ads"].memory == memory


@pytest.mark.parametrize(
    "row",
    [
        *("Subtotal,1,", "Sub-total:,1,", "SUB TOTAL,1,", "Total (EU),1,", "ads Total,1,", "Summe,1,"),
        *("grand_total,1,", "Total,=SUM(B2:B3),", "Overall,1,", "All tenants,1,"),
    ],
)
def test_any_row_of_totals_is_skipped(upload, row):
    imported = upload({"g.csv": f"tenant,cpu,note\ntotal-recall,1,\n{row}\nsummit,2,"})
    assert imported.guarantees == {"total-recall": (1, 0), "summit": (2, 0)}
    assert imported.warned("is taken for a row of totals")


def test_totals_may_be_labelled_in_another_column(upload):
    assert upload({"g.csv": "region,tenant,cpu\nEU,ana,1\nEU Total,,1"}).guarantees == {"ana": (1, 0)}


def test_a_dot_in_a_title_does_not_make_a_generic_resource(upload):
    titles = "tenant.name,cpu.pcore.percent,memory.mb,Cost.Center,GPU.Count,onheap.memory.mb"
    imported = upload({"g.csv": f"{titles}\nana,800,1024,4711,2,512"})
    ana = imported.tenants["ana"]
    assert (ana.cpu, ana.memory, ana.resources) == (800, 1024, {"gpu.count": 2})
    assert imported.warned("not read: 'Cost.Center'")


def test_an_unusual_generic_resource_is_pointed_out(upload):
    assert upload({"g.csv": "tenant,fpga.cards\nana,1"}).warned("'fpga.cards' is read as a generic resource")


def test_a_name_or_a_footnote_may_hold_a_separator(upload):
    imported = upload({"g.csv": "tenant;cpu;memory\nteam 7;1\nops,2;3;4\nAs of Jan 5, 2026"})
    assert imported.guarantees == {"team 7": (1, 0), "ops,2": (3, 4)}
