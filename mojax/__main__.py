"""`python -m mojax`."""

import sys

from mojax_command import main

if __name__ == "__main__":
    sys.exit(main())
