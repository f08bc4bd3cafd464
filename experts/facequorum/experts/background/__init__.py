"""The background model: what is known about faces in general."""
