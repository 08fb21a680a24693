"""What every layer shares: features, geometry, options, errors and plain files."""
