"""Data that ships with the package. NOTICE gives its credit and licence."""
