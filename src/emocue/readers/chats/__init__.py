"""Exports of messaging apps and chatbots."""
