"""Compiles SQL queries to layouts."""
