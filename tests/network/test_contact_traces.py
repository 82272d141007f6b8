import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sds_actors.errors import InputError
from sds_actors.readers.networks import read_trace
from sds_actors.scenario.network_settings import ContactFile


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("traces") / "contacts.dat"

    def read(text, header=None, columns=None, **options):
        path.write_bytes(text.encode())
        return read_trace(ContactFile(file=path, header=header, columns=columns, **options))[0]

    return read


def contacts(trace):
    rows = sorted(zip(trace.times, trace.a, trace.b, strict=True))
    return [(time, trace.labels[a], trace.labels[b]) for time, a, b in rows]


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ("140\t9\t10\t3A\t3B\n160\t10\t11\t3B\tTeachers\n", None),
        ("160 11 10\n140 9 10\n140 10 9\n100 9 9\n", (1, 2, 3)),
        ("time,node_a,node_b,datetime\r\n20,9,10,2013-06-24\r\n40,10,11,2013-06-24\r\n", None),
        ("Office survey\n\nJ;I;Time (s)\n10;9;0,5\n11;10;20,5\n", None),
        ("# i j t\n9 10 1700000000.1\n10 11 1700000020.1\n", None),
        ("9 10 20\n10 11 40\n", (3, 1, 2)),
        ("9 10 20\n10 11 40\n", None),
        ("V1,V2,V3\n20,9,10\n40,10,11\n", None),
        ("% sym positive\n9 10\t1\t20\n10 11\t1\t40\n", None),
        ("who,whom,when\n9,10,2e1\n10,11,4e1\n", ("when", "who", "whom")),
    ],
)
def test_ordinary_files_give_the_same_trace(read, text, columns):
    assert contacts(read(text, columns=columns)) == [(0, "9", "10"), (20, "10", "11")]


def test_the_start_of_a_trace_needs_only_one_agent_in_both_columns(read):
    text = "100 1 8\n120 2 9\n120 5 7\n140 7 12\n"
    assert len(read(text).labels) == 7


@pytest.mark.parametrize(
    ("start", "end"),
    [
        ("2024-01-31 23:59:00", "2024-02-01T00:01"),
        ("2024-01-31T12:00Z", "2024-01-31T13:02+01:00"),
        ("2024-01-31 12:00:30.25 UTC", "2024-01-31 12:02:30.25 UTC"),
        ("20240131T235900", "20240201T000100"),
        ("31/01/2024 23:59", "01/02/2024 00:01"),
        ("1/31/2024 11:59 PM", "2/1/2024 12:01 AM"),
        ("01/02/2024 08:00", "01/02/2024 08:02"),
        ("01.02.2024 23:59:00", "02.02.2024 00:01:00"),
        ("31 Jan 2024 23:59", "1 Feb 2024 00:01"),
        ("Wed Jan 31 23:59:00 2024", "Thu Feb 1 00:01:00 2024"),
    ],
)
def test_dates_become_seconds(read, start, end):
    assert read(f"{start},ann,bob\n{end},bob,cy").times.tolist() == [0, 120]


@pytest.mark.parametrize(("order", "days"), [("day-first", 1), ("month-first", 31)])
def test_dates_that_fit_two_orders_need_the_setting(read, order, days):
    text = "t,i,j\n01/02/2024,1,2\n02/02/2024,1,2"
    with pytest.raises(InputError, match=f'topology.dates = .*"{order}"'):
        read(text)
    assert read(text, dates=order).times.tolist() == [0, days * 86_400]


@pytest.mark.parametrize(
    ("text", "spans"),
    [
        ("t,i,j,duration\n10,1,2,30\n50,2,3,-1\n60,3,4,\n70,4,5,NA", [30, 40, 50, 60]),
        ("i,j,start,end\n1,2,5,-1\n2,3,15,45", [40, 40]),
        ("i,j,start,end\n1,2,-5,-1\n2,3,15,45", [4, 50]),
        ("t,i,j,duration\ns,,,s\n10,1,2,30\n50,2,3,5", [30, 45]),
        ("start,end,i,j\n9:00,Inf,1,2\n9:01,9:03,2,3", [180, 180]),
        ("onset,terminus,tail,head\n-Inf,4,1,2\n2.5,Inf,2,3\n1,9,3,4", [3, 8, 8]),
        ("start,end,i,j\n2024-01-31,Inf,1,2\n2024-01-31,2024-02-01,2,3", [86_400, 86_400]),
        ("0 CONN 1 2 up\n10 CONN 2 1 up\n20 CONN 1 2 down\n100 CONN 2 1 down", [20, 100]),
        ("0 CONN 1 2 up\n10 CONN 1 2 up\n20 CONN 1 2 down\n100 CONN 1 2 down", [100, 20]),
        ("0 CONN 1 2 up\n10 CONN 1 2 up\n20 CONN 1 2 down\n90 CONN 2 3 up", [20, 20, 90]),
        ("0 CONN 1 2 up\n20 CONN 2 1 down\n30 CONN 1 2 up\n90 CONN 2 3 down", [20, 90]),
    ],
)
def test_when_contacts_end(read, text, spans):
    trace = read(text)
    assert (trace.times + trace.lengths).tolist() == spans


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("20;1;2\nnan;1;3", "line 3.*'nan'"),
        ("2024-01-31T12:00Z;1;2\n2024-01-31T13:00;1;2", "line 3"),
        ("2024-01-31 12:00 CST;1;2", "line 2"),
        ("13/01/2024;1;2\n01/13/2024;1;2", "line 3"),
        ("23:59:00;1;2\n00:01:00;1;2", "line 3.*another day"),
        ("2024-01-31;08:00:20;1", "one column"),
        ("28.820;1;2\n28.840;1;3", "thousands"),
        ("45322.3335648148;1;2", "spreadsheet"),
        ("\uff11\uff10\uff10\uff10;1;2\n1050;1;2", "line 2"),
        ("20;1;1", "no contact"),
    ],
)
def test_doubt_stops_with_the_cause(read, rows, message):
    with pytest.raises(InputError, match=message):
        read(f"t;i;j\n{rows}")


@settings(derandomize=True, deadline=None, database=None, max_examples=30)
@given(st.lists(st.tuples(st.integers(-99, 99), st.integers(0, 8), st.integers(9, 12)), min_size=1))
def test_written_contacts_are_read_back_in_order(read, rows):
    trace = read("t i j\n" + "".join(f"{time} {b} {a}\n" for time, a, b in rows))
    start = min(rows)[0]
    assert contacts(trace) == [(time - start, str(a), str(b)) for time, a, b in sorted(set(rows))]


CELLS = ["", "t", "i", "j", "1", "2", "-1e99", "1,5", "inf", '"', "#", "2024-01-31", "1/2/24"]


@settings(derandomize=True, deadline=None, database=None, max_examples=100)
@given(
    st.lists(st.lists(st.sampled_from(CELLS) | st.text(max_size=2), min_size=2, max_size=4)),
    st.sampled_from(",; \t"),
    st.sampled_from([None, True, False]),
    st.sampled_from([None, None, (3, 1, 2), ("t", "i", 9)]),
)
def test_any_file_gives_a_trace_or_a_message(read, rows, separator, header, columns):
    try:
        trace = read("\n".join(map(separator.join, rows)), header, columns)
    except InputError:
        return
    assert trace.times.min() == 0
    assert (trace.a < trace.b).all()
