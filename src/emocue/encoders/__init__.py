"""Utterances to feature rows."""
