"""Moves items into and out of tables: `daxpy import`, `export`, `copy` and `serve --seed`."""
