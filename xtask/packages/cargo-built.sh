#!/bin/sh
# Stands in for cargo under maturin, and reports the module that is built already. maturin would build
# it alone, and with the features of that one crate cargo would compile every dependency again.
if [ "$1" = rustc ]; then
    printf '%s\n' "$BUILT_MESSAGE"
else
    exec "$REAL_CARGO" "$@"
fi
