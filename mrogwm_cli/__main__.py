"""`python -m mrogwm_cli` is `mrogwm`."""

import sys

from mrogwm_cli.main import main

if __name__ == "__main__":
    sys.exit(main())
