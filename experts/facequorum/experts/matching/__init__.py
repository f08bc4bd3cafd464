"""One expert's templates, and the normalisation of its scores."""
