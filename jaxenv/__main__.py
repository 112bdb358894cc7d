"""`python -m jaxenv`."""

import sys

from jaxenv.cli import main

sys.exit(main())
