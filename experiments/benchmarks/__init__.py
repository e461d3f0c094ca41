"""The scripts behind the manual's results. They run from a checkout, and are not installed."""
