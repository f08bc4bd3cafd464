"""Views of a face and subspace projections, which several methods share."""
