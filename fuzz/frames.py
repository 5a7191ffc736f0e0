"""Damage behind the checksums of a snapshot or spool, as a faulty writer would leave it."""

from unittest import mock

import zstandard

from flightrec.stores.snapshot import frames
from fuzz import commands
from fuzz.damage import edit_frame, edits_in

_read_frame, _Decompressor = frames.read_frame, zstandard.ZstdDecompressor


def read_with_damaged_frames(source, kinds, data):
    """Each edit goes to the frames of one of these kinds. None stands for a spool's blocks."""

    def edited(kind, content):
        edits = [edit for edit in edits_in(data) if kinds[(edit[2] >> 56) % len(kinds)] == kind]
        return edit_frame(content, edits) if edits else content

    def read_frame(content, offset):
        frame = _read_frame(content, offset)
        return frame._replace(data=edited(frame.kind, frame.data))

    class Decompressor:
        def decompress(self, packed):
            return edited(None, _Decompressor().decompress(packed))

    with (
        mock.patch.object(frames, "read_frame", read_frame),
        mock.patch.object(zstandard, "ZstdDecompressor", Decompressor),
    ):
        commands.read(source, data)
