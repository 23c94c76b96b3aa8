"""`python -m sharedos` is the `sharedos` command."""

from ._command import main

main()
