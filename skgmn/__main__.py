"""``python -m skgmn`` is the command ``skgmn``."""

import sys

from skgmn.cli import main

if __name__ == "__main__":
    sys.exit(main())
