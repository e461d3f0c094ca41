"""The learned graph: neighbour search, Eq. 1's weights, Eq. 5's adjacency and the embedding."""
