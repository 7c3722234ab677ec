"""python -m npuops"""

from .cli import main

raise SystemExit(main())
