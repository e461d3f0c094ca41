"""The scripts behind the manual's figures. Time from a checkout, on an otherwise idle machine."""
