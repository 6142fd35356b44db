#!/usr/bin/env python
"""The `placewise` command, for a checkout."""

from dashboard.cli import main

if __name__ == "__main__":
    main()
