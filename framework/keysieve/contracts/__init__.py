"""What a plugin of each kind must provide. Authors import these from `keysieve.api`."""
