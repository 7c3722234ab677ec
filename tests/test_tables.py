"""The one reader of delimited text."""

import io

import pytest

from npuops._util.tables import SEPARATORS, around_cells, read_table, split_rows


@pytest.mark.parametrize(
    ("content", "separator", "cells"),
    [
        (
            'u1,"Hello, there",s1\r\nu2, "A ""b""",s2',
            ",",
            [["u1", "Hello, there", "s1"], ["u2", 'A "b"', "s2"]],
        ),
        (
            "Title, long\n\n0,1;0,9\n0,5;0,5\n",
            ";",
            [["Title, long"], [], ["0,1", "0,9"], ["0,5", "0,5"]],
        ),
        ('u1\t"two\nlines"\nu2\tone\n', "\t", [["u1", "two\nlines"], ["u2", "one"]]),
        (
            'u1\t"Yes," I said\ru2\t"No\ru3\tso\r',
            "\t",
            [["u1", '"Yes," I said'], ["u2", '"No'], ["u3", "so"]],
        ),
        ('u1|"It opens\nu2|and closes"\n', "|", [["u1", '"It opens'], ["u2", 'and closes"']]),
        (
            "a | b\n  0.1   0.8 0.1 \n0.2 0.2 0.6\n",
            " ",
            [["a", "|", "b"], ["0.1", "0.8", "0.1"], ["0.2", "0.2", "0.6"]],
        ),
        ("", "\t", []),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_table_is_split_and_no_character_is_lost(tmp_path, content, separator, cells, encoding):
    path = tmp_path / "table"
    path.write_bytes(content.encode(encoding))
    found, rows = read_table(path, SEPARATORS + " ")
    rows = list(rows)
    assert (found, [row.cells for row in rows]) == (separator, cells)
    assert "".join(row.source for row in rows) == content


def test_rows_know_their_lines():
    rows = split_rows(io.StringIO('a,"b\nc"\n"d" e,f\n\ng,h\n'), ",")
    assert [row.line for row in rows] == [1, 3, 4, 5]


def test_undecodable_bytes_are_refused_or_replaced(tmp_path):
    path = tmp_path / "table"
    path.write_bytes("name,time\n合计,1\n".encode("gbk"))
    with pytest.raises(ValueError, match="not UTF-8"):
        read_table(path)
    assert list(read_table(path, errors="replace")[1])[1].cells[1] == "1"


def test_one_cell_is_cut_out_of_its_row():
    (row,) = split_rows(['"a,b", "c, ""d""",e\r\n'], ",")
    assert around_cells(row, 1, 2, ",") == ('"a,b",', ' "c, ""d"""', ",e\r\n")
    assert around_cells(row, 2, 3, ",") == ('"a,b", "c, ""d""",', "e", "\r\n")
    assert around_cells(row, 3, 4, ",") == ('"a,b", "c, ""d""",e,', "", "\r\n")
