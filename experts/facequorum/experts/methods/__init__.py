"""The experts, one method to a module."""
