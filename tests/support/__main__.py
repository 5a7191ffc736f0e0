"""`make library`: builds what the tests would, for trying the checkout by hand."""

from support.library import build_library
from support.processes import command_directory

print(f"Built {build_library().directory} and {command_directory() / 'flightrec'}")
