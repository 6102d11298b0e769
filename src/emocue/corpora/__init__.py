"""Benchmarks and labelled tables, each read as it is distributed."""

from emocue.corpora.checking import CorpusReport, check
from emocue.corpora.loading import load_corpus

__all__ = ["CorpusReport", "check", "load_corpus"]
