"""Write the library as a few files to copy into a project.

They are recorder.c, recorder.h, recorder_ring.c, recorder_ring.h and flightrec.h, and for C++
flightrec.hpp and the adapters. They replace files of those names in DIR, such as the original
recorder's, and need no configuration:

    cc -O2 -IDIR prog.c DIR/recorder.c DIR/recorder_ring.c -pthread
"""

from __future__ import annotations

from pathlib import Path
from types import SimpleNamespace

from flightrec.base.errors import FlightrecError
from flightrec.commands.host import Host
from flightrec.commands.verb import Completes, Operands, Verb, Where


def run(host: Host, arguments: SimpleNamespace) -> None:
    from flightrec.base.installation import source_directory
    from flightrec.setup.vendoring import vendored_files
    from flightrec.setup.writing import write_all

    directory = Path(arguments.operands[0])
    if directory.resolve() == source_directory().resolve():
        raise FlightrecError(f"{directory} holds flightrec's own sources: name another directory")
    files = vendored_files(source_directory())
    texts = {directory / name: text.encode() for name, text in files.items()}
    write_all(texts, way_out="name a directory that you can write to")
    host.write("".join(f"{path}\n" for path in texts))


VERB = Verb(
    run,
    Operands("DIR", least=1, most=1, completes=Completes.FILES),
    examples=(("third_party/recorder", "write the files there"),),
    where=Where.SHELL,
)
