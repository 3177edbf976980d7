"""`python -m neuro_perception` is the `neuro-perception` command."""

import sys

from neuro_perception.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
