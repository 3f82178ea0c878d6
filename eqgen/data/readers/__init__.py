"""Readers: a source becomes a `Grid` of cells, then a `Table` of tests (`table_reader`) or cases (`case_table`)."""
