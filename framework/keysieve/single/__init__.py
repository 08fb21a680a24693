"""`keysieve.detect` and `keysieve.select`: one image at a time, in someone else's program."""
