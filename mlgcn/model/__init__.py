"""A fitted model, the rules that turn its scores into labels, and its saved form."""
