"""All that holds rows out: splits, duplicates, out-of-fold scores, tuning and fitted thresholds."""
