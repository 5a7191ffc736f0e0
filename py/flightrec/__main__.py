"""`python -m flightrec`."""

import sys

from flightrec.shell.main import main

sys.exit(main())
