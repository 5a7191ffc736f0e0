"""The rows of a debugger's window of records."""

from types import SimpleNamespace

import pytest

import flightrec
from flightrec.commands.host import Session
from flightrec.control.cursor.pane import Pane


@pytest.fixture(scope="module")
def history(module_lab):
    program = module_lab.compile(r"""#include "flightrec.h"
        RECORDER(a, 64, "");
        int main(void) {
            for (int i = 1; i <= 40; i++)
                record(a, "%d \u65e5\u672c\u8a9e\u65e5\u672c\u8a9e \033[2J end", i);
            return flightrec_save("saved");
        }""")
    module_lab.run(program)
    with flightrec.open(module_lab.directory / "saved") as recording:
        yield recording._history()


def pane_at(history, order):
    host = SimpleNamespace(history=lambda: history, session=Session(cursor=(order, 0)))
    return Pane(host), host.session


def numbers(rows):
    return [int(row[4:].split()[0]) for row in rows if row[3] == "["]


def test_the_cursors_record_is_whole_and_in_the_middle(history):
    rows = pane_at(history, 20)[0].rows(30, 8, colour=False)
    assert numbers(rows) == [17, 18, 19, 20, 21, 22, 23]
    assert rows[3].startswith("=> [20 ")
    assert (rows[3][3:] + rows[4][3:]).endswith("a: 20 日本語日本語 \\x1b[2J end")
    assert max(len(row) + sum(each > "\u3000" for each in row) for row in rows) <= 30


def test_scrolling_lasts_until_the_cursor_moves(history):
    pane, session = pane_at(history, 40)
    assert numbers(pane.rows(80, 3, colour=False)) == [38, 39, 40]
    pane.scroll(-10)
    assert numbers(pane.rows(80, 3, colour=False)) == [29, 30, 31]
    session.cursor = 5, 0
    assert numbers(pane.rows(80, 3, colour=False)) == [4, 5, 6]


@pytest.mark.parametrize(("width", "height"), [(0, 0), (1, 1), (4, 2)])
def test_a_window_with_no_room(history, width, height):
    assert len(pane_at(history, 1)[0].rows(width, height, colour=True)) <= height
