"""Clip rows to cells, deal them into blocks, and count. Everything made here is private."""
