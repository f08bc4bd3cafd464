"""Scoring faces against the gallery with the experts. Nothing here uses SQL or Ray."""
