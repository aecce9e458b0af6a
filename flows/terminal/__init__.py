"""Printing for people, shared by the commands and the flows."""
