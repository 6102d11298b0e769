"""Summaries and key moments of labelled conversations, shared by tables and reports."""
