"""The reader's side of programs/checked.h. It also loads inside GDB."""

from collections import defaultdict

from flightrec.base.values import Lost

COUNT_BITS = 40
_WORD = (1 << 64) - 1


def seal_of(writer, count, cause):
    mixed = ((writer << COUNT_BITS | count) + 3 * cause) * 0x9E3779B97F4A7C15 & _WORD
    return mixed ^ mixed >> 29


def text_of(seal):
    letters = "".join(chr(ord("a") + (seal >> 4 * i & 15)) for i in range(6))
    return (letters * 7)[: 6 + (seal >> 59)]


def level_of(seal):
    lot = seal >> 40 & 1023
    if not 32 <= seal >> 32 & 255 < 48:
        return None
    return ("trace", "debug", "info", "warning", "error")[lot % 5] if lot else "critical"


def check_whole(records, *, may_lose_text=True):
    """None is torn or there twice, and where order is exact none comes before its cause."""
    past, order = defaultdict(int), 0
    for record in records:
        writer, count, cause, *rest = record.args
        seal = seal_of(writer, count, cause)
        for index, value in enumerate(rest, 3):
            if isinstance(value, Lost):
                assert may_lose_text, f"a string is lost: {record}"
            else:
                expected = text_of(seal) if isinstance(value, str) else (seal + index) & _WORD
                assert value == expected, f"torn: {record}"
        if record.format.endswith("logged"):
            assert record.level == level_of(seal), f"another level: {record}"
            shown = f"{writer} {count} {cause:x} {text_of(seal)} logged"
            assert isinstance(rest[0], Lost) or record.message == shown, f"misread: {record}"
        assert record.order > order, f"out of order: {record}"
        assert count > past[writer], f"a duplicate, or later than its effect: {record}"
        order, past[writer] = record.order, count
        if record.origin.process.exact_order:
            causer, number = divmod(cause, 1 << COUNT_BITS)
            past[causer] = max(past[causer], number)


def check_newest_kept(records, tally, *, size, finished, in_flight):
    """A stopped program's only recorder shows its newest `size` slots, with no hole.

    `finished` has each writer's count, and `in_flight` writers may be inside one more record.
    """
    total = sum(finished)
    shown = [(record.order, *record.args[:2]) for record in records]
    about = f"finished {finished}, {tally}, shown {shown}"
    slots = sum(len(record.args) // 4 for record in records)
    assert slots >= size or len(records) >= total, f"too few: {about}"
    assert tally.kept == len(records), f"miscounted: {about}"
    # A long record takes its slots a moment before it says that they are one record.
    assert total <= tally.written <= total + 3 * in_flight, f"miscounted: {about}"
    if not records:
        return
    orders = {record.order for record in records}
    last = max(total, *orders)
    holes = last - min(orders) + 1 - len(orders)
    assert last - total <= in_flight and holes <= in_flight, f"records are missing: {about}"
    for writer, done in enumerate(finished):
        counts = [count for _, who, count in shown if who == writer]
        if counts:
            assert counts == list(range(counts[0], counts[-1] + 1)), f"a hole: {about}"
            assert done <= counts[-1] <= done + 1, f"the newest is missing: {about}"
