"""`python -m ProstateSegmentationLib` is the `prostate-seg` command."""

import sys

from .cli import main

if __name__ == "__main__":
    sys.exit(main())
