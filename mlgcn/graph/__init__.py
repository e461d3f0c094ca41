"""The learned graph: neighbour search, Eq. 1's weights, the adjacency and the embedding."""
