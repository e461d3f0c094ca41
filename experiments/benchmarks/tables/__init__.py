"""The tables of scores in the manual's results."""
