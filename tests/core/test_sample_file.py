from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sweep_core.errors import InputError
from sweep_core.sample_file import read_samples


def read(content):
    Path("samples.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_samples(Path("samples.csv"))


@pytest.mark.parametrize(
    "content",
    [
        "12.5\n30\n30\n1200\n",
        "\ufeff# measured on Monday\r\n\r\n 30 \r\n12.5ms\r\n1.2 s\r\n3e1",
        "12.5, 30, 30, 1200",
        "latency\n12.5\n30\n\n30\n1200\n",
        "duration_seconds\n0.0125\n0.03\n0.03\n1.2\n",
        'path,"Latency (µs)",status\n"/a,b",12500,200\n/c,30000,200\n/d,,0\n,30000\n/e,1200000,500',
        "k8s_latency_ms\n12.5\n30\n30\n1200",
        "us-east latency (ms)\n12.5\n30\n30\n1200",
        "latency_usecs\n12500\n30000\n30000\n1200000",
        "# latency_seconds\n0.0125\n0.03\n0.03\n1.2",
        "sep=;\nid;elapsedMs\n1;12,5\n2;30\n3;30,0\n4;1200\n",
        "when\twait\nMon\t12.5\nTue\t30\nWed\t30\nThu\t1200\t\n",
    ],
)
def test_samples_as_people_save_them(content):
    assert str(read(content)) == "samples:12.5,30*2,1200"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "it holds no samples"),
        ("latency\n", "it holds no samples"),
        ("30\n-1\n", "line 2: '-1' is not"),
        ("30\nNaN\n", "line 2: 'NaN' is not"),
        ("30\n#DIV/0!\n", "line 2: '#DIV/0!' is not"),
        ("30\n\n700000\n", "line 3: a latency is at most"),
        ("12,5\n30,1\n", "line 1 has 2 values"),
        ('latency\n"1,200"\n', "line 2: the comma in 1,200"),
        ("id;ms\n1;12,5\n2;1.200\n", "line 3: the point in 1.200"),
        ("id,ms\n1,12\n2,30\nTotal,42\n", "line 4: Total is a summary"),
        ("ms,id\n12,1\n12,Median:\n", "line 3: Median: is a summary"),
        ("latency_ms,count\n10,1000\n500,1\n", "the column count shows a summary"),
        ("duration (min)\n1\n", "the unit of .* is unclear"),
        ("latency_us_ms\n1\n", "the unit of .* is unclear"),
        ('ms,path\n1,"/a\n2,/b\n3,/c"\n', "line 2 opens a quote"),
        ("wait,latency\n1,2\n", "which of the columns wait, latency"),
        ("30\n".encode("utf-16"), "not UTF-8"),
    ],
)
def test_what_could_be_misread_is_refused_with_its_place(content, cause):
    with pytest.raises(InputError, match=f"samples.csv.*{cause}"):
        read(content)


@given(st.lists(st.sampled_from(["ms", "7", "e9", *'.,;\t"#\n\0 -'])))
def test_no_file_crashes_the_reader(pieces):
    with suppress(InputError):
        assert read("".join(pieces)).mean >= 0
