"""Whole lines of other programs' logs: the right record, or a refusal that says why."""

import json
from datetime import timezone
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from flightrec.base.errors import FlightrecError
from flightrec.base.times.log_lines import own_time
from flightrec.base.times.units import MICROSECOND, SECOND
from flightrec.control.cursor.landing import land_on_line, land_on_lines_time
from flightrec.control.cursor.lines import read_line
from support.histories import Made

UTC = timezone.utc
THEN = 1931695672_846213000
HISTORY = Made(range(THEN - 20 * SECOND, THEN + 20 * SECOND, MICROSECOND))
CORPUS = [
    line.split(" | ", 1)
    for line in Path(__file__).with_name("log_lines.txt").read_text().splitlines()
    if line and not line.startswith("#")
]


@pytest.mark.parametrize(("expected", "text"), CORPUS)
def test_a_line_leads_to_its_own_time(expected, text):
    def by(land):
        return land(HISTORY, read_line(text, ["net"]), UTC, HISTORY.newest())

    if not expected.isdigit():
        with pytest.raises(FlightrecError, match=expected.replace("outside", "of the history")):
            by(land_on_line)
        with pytest.raises(FlightrecError):
            by(land_on_lines_time)
        return
    landing = by(land_on_lines_time)
    assert landing.record.time_ns == THEN - THEN % 10 ** (9 - int(expected))
    assert "52" in landing.read or "695672" in landing.read
    if "order" in text or "net:" in text:  # elsewhere goto only adds a search for the message
        assert by(land_on_line).record == landing.record


def test_a_time_that_may_be_another_comes_with_a_note():
    assert "may not be its own" in own_time('{"valid_to":"2031-03-19T14:07:40Z"}').notes[0]
    assert "another time, '14:07:40'" in own_time("14:07:52 due 14:07:40").notes[0]
    assert "the 200 after" in own_time("14:07:52 200 GET").notes[0]


@given(st.data())
def test_spliced_lines_give_a_time_or_a_clear_error(data):
    one, other = (data.draw(st.sampled_from(CORPUS))[1] for _ in range(2))
    text = one[: data.draw(st.integers(0, 60))] + other[data.draw(st.integers(0, 40)) :]
    try:
        own_time(text)
    except FlightrecError as error:
        assert "\n" not in str(error)


def test_only_a_mark_makes_order_an_order_number(lab):
    program = lab.compile(r"""
        #include <stdio.h>
        #include <unistd.h>
        #include "flightrec.h"
        RECORDER(shop, 16, "");
        int main(void)
        {
            for (int i = 0; i < 5; i++, usleep(100))
                record(shop, "step %d", i);
            printf("%d", (int)flightrec_order());
            return flightrec_save("saved");
        }""")
    mark = int(lab.run(program).stdout)
    fourth = json.loads(lab.flightrec("goto", "saved", "4", "--format", "json").stdout)["time"]

    def reached(verb, line):
        result = lab.flightrec(verb, "saved", line, "--format", "json")
        return json.loads(result.stdout)["order"], result.stderr

    order, said = reached("goto", f"{fourth} packed order=2")
    assert order == 4
    assert f"read '{fourth}'" in said
    order, said = reached("goto", f"{fourth} closing order={mark}")
    assert order == mark
    assert f"read 'order={mark}'" in said
    assert reached("wallclock", f"{fourth} closing order={mark}")[0] == 4
