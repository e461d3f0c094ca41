"""The parts of `gcn_plus`: denoising, three views of a row, the evidence in each, and a gate."""
