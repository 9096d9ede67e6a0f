"""`python -m xesim`."""

import sys

from xesim.cli.main import main

sys.exit(main())
