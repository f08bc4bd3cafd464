"""The server: gateway, experts on Ray, store, training and evaluation. Needs `facequorum[server]`."""
