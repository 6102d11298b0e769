"""Variants times seeds: runs, tables, tests and plots."""
