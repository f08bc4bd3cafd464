"""The pretrained networks: reading a models folder, and downloading the default one."""
