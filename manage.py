#!/usr/bin/env python
from jevmemory_site.cli import main

if __name__ == "__main__":
    main()
