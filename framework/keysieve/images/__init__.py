"""Reading, listing, warping and drawing images."""
