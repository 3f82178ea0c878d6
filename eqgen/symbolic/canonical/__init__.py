"""The canonical form in which the search holds an expression: its algebra, size, conversion and fitting."""
