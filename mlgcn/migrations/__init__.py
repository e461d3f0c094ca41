"""Everything that exists so that what earlier releases stored still opens.

models          Opens a packed model of any format.
formats         Brings one of an earlier format up to the present one.
gcn_plus        The part of that which concerns the state of `gcn_plus`.
first_gcn_plus  Predicts with the `gcn_plus` of format 1, whose models cannot be converted.
pickles         Turns the objects in earlier pickles into packed models.

The runner's `migrations` does the same for result folders.
"""
