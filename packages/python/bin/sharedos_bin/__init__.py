"""Holds the `sharedos` command, which the package `sharedos` finds here."""
